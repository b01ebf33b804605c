"""The page in a real Chromium, on `tidemine run` and a real broker, at a laptop's and a phone's width."""

import re
import uuid
from contextlib import closing

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.service.events import LAST_YEAR, at
from tests.service.on_kafka import Deployment, until
from tests.service.over_http import BUNDLES, CATALOGUE, shop

MARKUP = "<img src=x onerror=\"document.title='ran'\"><b>tea</b>"
TOKEN = "0123456789abcdef"
LAPTOP, PHONE = {"width": 1366, "height": 768}, {"width": 360, "height": 740}
SMALL_STORES = [f"kiosk {number:02}" for number in range(17)]
BAD_EVENTS = 30
MEASURE_CELLS = """cells => cells.map(cell => {
    const text = document.createRange();
    text.selectNodeContents(cell);
    const lines = new Set([...text.getClientRects()].map(box => box.top));
    return [cell.scrollWidth - cell.clientWidth, cell.clientWidth, lines.size];
})"""

pytestmark = pytest.mark.slow
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser(program):
    with sync_playwright() as playwright:
        chromium = program("chromium", "chromium-browser", "google-chrome")
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-quic"])


def sale(key, **prices):
    return at(80_000) | {"key": key, "items": [{"item": item, "price": n} for item, n in prices.items()]}


@pytest.fixture(scope="module")
def port(broker, tmp_path_factory):
    """A service with 21 stores, whose miners only answer requests."""
    folder = tmp_path_factory.mktemp("page")
    rows = [f"{item},{row['label']},{row['aisle']}\n" for item, row in CATALOGUE.items()]
    (folder / "catalogue.csv").write_text("".join(["item,label,aisle\n", *rows]))
    window = {"batch_size": 40, "window_batches": 50, "catalogue": "catalogue.csv"}
    miners = {
        "baskets": window | {"algorithm": "hui", "top_k": 60},
        "stores": window | {"algorithm": "shau", "per_key": True, "max_length": 1},
        "habits": window | {"algorithm": "uds-fim", "min_confidence": 0.9},
        "cut": window | {"algorithm": "hui", "max_patterns": 1},
    }
    name = f"test-{uuid.uuid4().hex}-and-a-name-far-too-long-for-a-phone"
    with closing(Deployment(broker, name, folder, miners)) as service:
        events = [sale(store, bread=1) for store in SMALL_STORES[1:]]
        events.append(sale(SMALL_STORES[0], dear=1235.61, cheaper=1235.56))
        events.append(sale(MARKUP, **{MARKUP: 2, "x" * 200: 1}))
        events += [
            at(0) | {"id": f"bad-{n}", "key": "west", "items": [MARKUP]} for n in range(BAD_EVENTS - 1)
        ]
        events.append({"id": "unreadable", "key": "south", "items": 7})
        service.send([*events, *shop()])
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("TIDEMINE_HTTP__TOKEN", TOKEN)
            instance = service.spawn()
        service.ask("baskets")
        yield instance.port


class Tab:
    def __init__(self, page, port):
        self.page, self.url, self.requests, self.errors = page, f"http://127.0.0.1:{port}/", [], []
        page.on("request", lambda request: self.requests.append(request.url))
        page.on("pageerror", lambda error: self.errors.append(error))

    def open(self, view=""):
        self.page.goto(f"{self.url}#{view}")

    def click(self, name):
        self.page.get_by_role("link", name=name, exact=True).first.click()

    def card(self, title):
        return self.page.locator(".card").filter(has=self.page.get_by_role("heading", name=title, exact=True))

    def column(self, title, number=1):
        return self.card(title).locator(f"tbody td:nth-child({number})")

    def check(self):
        """What holds for every view: it fits, its numbers are whole, and it runs nothing foreign."""
        assert (
            self.page.evaluate("() => document.documentElement.scrollWidth")
            == self.page.viewport_size["width"]
        )
        for overflow, width, lines in self.page.locator("td.number").evaluate_all(MEASURE_CELLS):
            assert (overflow, width > 0, lines) == (0, True, 1)
        assert self.page.locator("header").bounding_box()["height"] < 60
        assert self.page.locator("body img:not(header img), body b").count() == 0
        assert {request.startswith(self.url) for request in self.requests} == {True}
        assert self.errors == []


@pytest.fixture(params=[LAPTOP, PHONE], ids=["laptop", "phone"])
def tab(browser, port, request):
    login = {"username": "anyone", "password": TOKEN}
    with browser.new_context(viewport=request.param, locale="en-GB", http_credentials=login) as context:
        tab = Tab(context.new_page(), port)
        yield tab
        tab.check()


def test_what_sells_together_with_its_period_picture_levels_and_download(tab):
    tab.open()
    together = tab.card("What sells together")

    expect(together.locator("tbody tr")).to_have_count(len(BUNDLES))
    expect(together.locator("tbody tr").first.locator("bdi")).to_have_text(["Pasta", "Green Pesto Sauce"])
    expect(together).to_contain_text(re.compile(r"1,218 baskets from 15 Nov 2023, 00:00 to .* \d+ years ago"))
    expect(together.locator("dt")).to_have_text(["Products", "Revenue", "Baskets", "Affinity"])
    expect(tab.card("How they are linked").locator("path")).to_have_count(len(BUNDLES))
    with tab.page.expect_download() as download:
        tab.click("CSV")
    assert "Green Pesto Sauce" in download.value.path().read_text()
    tab.check()

    tab.page.get_by_label("Level").select_option("aisle")
    expect(together.locator("tbody tr").first.locator("bdi")).to_have_text(["pasta aisle", "pesto aisle"])


def test_all_rows_can_be_seen_and_sorted_and_the_address_keeps_the_view(tab):
    tab.open("show=own")
    counts = tab.column("What sells together", 3)
    expect(counts).to_have_count(20)
    tab.click("Show more")
    expect(counts).to_have_count(60)
    wanted = sorted(counts.all_inner_texts(), key=int, reverse=True)
    assert counts.all_inner_texts() != wanted

    tab.click("Baskets")
    expect(counts).to_have_text(wanted)
    tab.page.reload()
    expect(counts).to_have_text(wanted)


def test_what_goes_with_a_product_by_keyboard_alone(tab):
    tab.open()
    expect(tab.card("What sells together")).to_be_visible()
    for _ in range(tab.page.locator("nav a").count() + 1):
        tab.page.keyboard.press("Tab")
    tab.page.keyboard.type("sauce")
    expect(tab.page.locator("#found bdi")).to_have_text(["Green Pesto Sauce"])
    tab.page.keyboard.press("ArrowDown")
    tab.page.keyboard.press("Enter")
    expect(tab.column("What goes with")).to_have_text(["Pasta"])
    expect(tab.column("Combinations").locator("bdi")).to_have_text(["Pasta", "Green Pesto Sauce"])

    tab.page.keyboard.type("gin")
    expect(tab.page.locator("#found bdi:visible")).to_have_text(["Gin"])
    tab.page.keyboard.press("Enter")
    expect(tab.column("What goes with")).to_have_text(["Pasta", "Tonic"])
    expect(tab.column("What goes with", 5)).to_have_text(["Green Pesto Sauce", "Gin"])


def test_what_is_rising_how_a_store_differs_and_rules(tab):
    tab.open()
    tab.click("Rising and falling")
    expect(tab.column("Rising")).to_have_text(["ice"])
    tab.check()

    tab.click("How a store differs")
    tab.page.get_by_role("combobox", name="Store").select_option(label="north")
    expect(tab.card("How a store differs")).to_contain_text("north: 400 baskets")
    expect(tab.column("Sells more here")).to_have_text(["haggis"])
    tab.check()

    tab.click("Rules")
    expect(tab.column("Rules", 3).first).to_have_text("100.0%")


def test_any_store_can_be_chosen_with_a_picker_that_stays_put(tab):
    tab.open("miner=stores&show=own&key=north")
    picker = tab.page.get_by_role("combobox", name="Store")
    expect(picker.locator("option")).to_have_count(21)
    box = picker.bounding_box()

    picker.select_option(label=SMALL_STORES[0])
    expect(tab.column("What sells together", 2)).to_have_text(["1,235.61", "1,235.56"])
    expect(tab.card("What sells together")).to_contain_text("kiosk 00: 1 basket from")
    tab.check()

    picker.select_option(label=MARKUP)
    tab.page.reload()
    expect(tab.column("What sells together")).to_have_text([MARKUP, "x" * 200])
    assert picker.bounding_box() == box and box["height"] >= 44


def test_a_cut_result_is_explained_in_plain_words(tab):
    tab.open("miner=cut&show=own")

    expect(tab.page.locator(".rows")).to_have_text("1 row")
    expect(tab.page.locator("main .notice")).to_contain_text("more rows than the service gives")
    expect(tab.page.locator("main")).not_to_contain_text("max_patterns")


def test_a_bad_event_is_listed_once_with_its_key_and_id(tab):
    tab.open("view=service&rows=100")
    events = tab.column("Recent rejections")

    expect(tab.page.locator("#rejected")).to_have_text(str(BAD_EVENTS))
    expect(events).to_have_count(BAD_EVENTS)
    expect(events.filter(has_text="id bad-7")).to_contain_text(re.compile("key west.*by baskets, "))
    expect(events.filter(has_text="id unreadable")).to_contain_text("key south")


def test_the_page_follows_the_service_through_sales_a_restart_and_an_emptied_window(browser, deploy):
    window = {"algorithm": "hui", "per_key": True, "batch_seconds": 3600, "window_batches": 2}
    service = deploy({"m": window | {"every_batch": True}, "all": window | {"per_key": False}})
    service.send([at(0, "jam") | {"key": "north"}, at(0, "tea") | {"key": "south"}])
    instance = service.spawn().reach("running")
    with browser.new_context(viewport=PHONE, locale="en-GB") as context:
        tab = Tab(page := context.new_page(), instance.port)
        page.clock.install(time=LAST_YEAR + 600)
        tab.open("show=own&key=south")
        products, values = tab.column("What sells together"), tab.column("What sells together", 2)
        expect(products).to_have_text(["tea"])

        values.select_text()
        service.send([at(1, "tea")], "south")
        service.ask(key="south")
        for _ in range(3):  # The last of these starts only after a whole refresh with the new sale.
            with page.expect_response(lambda response: "min_affinity" in response.url, timeout=60_000):
                page.clock.fast_forward(60_000)
        assert page.evaluate("() => String(getSelection())").strip() == "1.00"
        page.evaluate("() => getSelection().removeAllRanges()")
        expect(values).to_have_text(["2.00"])

        instance.kill()
        expect(page.locator("#state")).to_have_text("Offline")
        page.clock.fast_forward(3 * 3600_000)
        expect(page.locator("main time")).to_have_text("3 hours ago")

        service.spawn(instance.port).reach("running")
        expect(page.locator("#state")).to_have_text("Running")
        page.reload()
        expect(values).to_have_text(["2.00"])
        expect(page.get_by_role("combobox", name="Store").locator("option:checked")).to_have_text("south")

        service.send([at(hours * 3600 + n, "jam") for hours in (1, 2, 3) for n in range(30)], "north")
        until(lambda: service.ask(key="south")["transactions"] == 0)
        expect(products).to_have_count(0)
        expect(page.locator("main")).to_contain_text(re.compile("no baskets", re.IGNORECASE))
        expect(page.get_by_role("combobox", name="Store").locator("option:checked")).to_have_text("south")
        tab.check()
