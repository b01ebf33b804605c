"""The live page, in a real Chromium."""

from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

from tidemine import Miner
from tidemine_service.telemetry.monitor import Monitor, State
from tidemine_service.web import serve

MARKUP = "<img src=x onerror=\"document.title='ran'\"><b>tea</b>"
LAPTOP, PHONE = {"width": 1366, "height": 768}, {"width": 360, "height": 740}

pytestmark = pytest.mark.slow
expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser(program):
    with sync_playwright() as playwright:
        chromium = program("chromium", "chromium-browser", "google-chrome")
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-quic"])


class Site:
    """A served monitor with two miners, and a browser tab on its page."""

    def __init__(self, page, stack):
        self.miners = {
            "baskets": Miner("shau", default_price=1, batch_size=1, window_batches=1, max_length=1),
            "stores": Miner("ihuqi", default_price=1, per_key=True),
        }
        self.monitor = Monitor("shop", {name: miner.settings for name, miner in self.miners.items()})
        self.monitor.enter(State.RUNNING)
        self.stop = stack.close
        self.url = stack.enter_context(serve(self.monitor, "127.0.0.1", 0))
        self.page, self.requests, self.errors = page, [], []
        page.on("request", lambda request: self.requests.append(request.url))
        page.on("pageerror", lambda error: self.errors.append(error))
        page.on("console", lambda message: self.errors.append(message.text))
        page.goto(self.url)

    def sell(self, miner, sold, key=None):
        self.miners[miner].add(
            {"key": key, "items": [{"item": item, "quantity": n} for item, n in sold.items()]}
        )
        self.monitor.published(miner, "timer", self.miners[miner].mine(key), 0.002)

    def part(self, miner, selector):
        return self.page.locator(".miner").nth(list(self.miners).index(miner)).locator(selector)


@pytest.fixture
def site(browser):
    with ExitStack() as stack, browser.new_context(viewport=LAPTOP, locale="en-GB") as context:
        yield Site(context.new_page(), stack)


def test_the_page_follows_results_and_loads_only_from_its_host(site):
    expect(site.part("baskets", ".empty")).to_contain_text("Waiting")
    site.sell("baskets", {"bread": 9, "jam": 5, "tea": 1})
    expect(site.part("baskets", ".items")).to_have_text(["bread", "jam", "tea"])

    site.sell("baskets", {"jam": 1500, "bread": 7, "milk": 2})
    site.monitor.consumed(1234)
    site.monitor.lagging(56)

    expect(site.part("baskets", ".items")).to_have_text(["jam", "bread", "milk"])
    expect(site.part("baskets", "td.value")).to_have_text(["1,500", "7.00", "2.00"])
    expect(site.part("baskets", ".move")).to_have_text(["▲ 1", "▼ 1", "new"])
    expect(site.part("baskets", ".changes .tag, .changes bdi")).to_have_text(
        ["entered", "milk", "left", "tea"]
    )
    expect(site.part("baskets", "td.course .stroke").first).to_have_attribute(
        "d", f"M0,{1 - 5 / 1500} 1,0 h0"
    )
    expect(site.page.locator("#events, #lag")).to_have_text(["1,234", "56"])
    assert site.errors == []
    assert {request.startswith(site.url) for request in site.requests} == {True}


def test_a_key_can_be_picked_and_stays_picked(site):
    site.sell("stores", {"jam": 2}, key="north")
    site.sell("stores", {"tea": 3}, key="south")
    site.part("stores", "select").select_option(label="south")
    site.sell("stores", {"egg": 6}, key="east")

    expect(site.part("stores", "option")).to_have_text(["east", "north", "south"])
    expect(site.part("stores", ".items")).to_have_text(["tea ×3"])


def test_users_text_stays_text_and_fits_a_phone(site):
    site.page.set_viewport_size(PHONE)
    site.sell("baskets", {MARKUP: 2, "x" * 200: 1})
    site.sell("stores", {"tea": 1}, key=MARKUP)
    site.monitor.rejected("json", MARKUP + "y" * 200, place="sales/0@7")

    expect(site.part("baskets", ".items")).to_have_text([MARKUP, "x" * 200])
    expect(site.part("stores", "option")).to_have_text([MARKUP])
    expect(site.page.locator("#rejections")).to_contain_text(MARKUP)
    assert site.page.locator("main img, main b").count() == 0
    assert site.page.evaluate("() => document.documentElement.scrollWidth") == PHONE["width"]


def test_the_page_says_why_the_service_is_not_ready_and_when_it_is_gone(site):
    site.monitor.enter(State.MEMORY_LIMIT, "windows hold 9 MB")
    expect(site.page.locator("#state, #notice")).to_have_text(["Memory limit", "windows hold 9 MB"])

    site.stop()
    expect(site.page.locator("#state")).to_have_text("Offline")
