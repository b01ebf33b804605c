import json

from tidemine_service.ingest.gathering import Gatherer

MINER = {"algorithm": "hui", "window_batches": 0}
BY_ID = {"by": "id", "seconds": 60}
T = 1_700_000_000


def receipt(number, second, *items):
    return [{"id": number, "item": item, "price": 2, "timestamp": T + second} for item in items]


def test_a_gathered_dead_letter_can_be_sent_again(service):
    mapping = {"id": "receipt", "item": "product.sku", "quantity": "qty"}
    running = service({"m": MINER}, gather=BY_ID, events=mapping)
    lines = [("beer", 6, 0), ("jam", 4, 0), ("tea", 1, 500)]
    running.send({"receipt": 1, "product": {"sku": i}, "qty": q, "timestamp": T + s} for i, q, s in lines)
    running.settle()
    [letter] = running.dead_letters
    running.restart({"m": MINER | {"prices": {"beer": 9, "jam": 4}}})
    running.send([json.loads(letter["value"])])
    assert running.ask()["total"] == 70


def test_miners_gather_once_between_them_and_again_after_one_is_added(service, monkeypatch):
    taken, add = [], Gatherer.add
    monkeypatch.setattr(Gatherer, "add", lambda *given: taken.append(len(given[1])) or add(*given))
    miners = {"m": MINER, "keyed": MINER | {"per_key": True}}
    running = service(miners, gather=BY_ID)
    running.settle()
    running.send(receipt(1, 0, "a", "b"), key="s")
    running.settle()
    assert taken == [2]

    running.restart(miners | {"new": MINER})
    for lines, gatherers in [(receipt(1, 1, "c"), 2), (receipt(1, 100, "d"), 2), (receipt(1, 200, "e"), 1)]:
        taken.clear()
        running.send(lines, key="s")
        running.settle()
        assert taken == [1] * gatherers
    running.restart()
    running.send(receipt(1, 300, "f"), key="s")
    totals = [
        running.ask(name, key=key)["total"] for name, key in [("m", None), ("keyed", "s"), ("new", None)]
    ]
    assert totals == [10, 10, 6]


def test_a_late_line_never_replaces_its_receipt(service):
    running = service({"m": MINER}, gather=BY_ID)
    for items in (["a", "b"], ["c"]):
        running.send(receipt(1, 0, *items))
        running.wait(70)
    assert (running.ask()["transactions"], running.ask()["total"]) == (2, 6)


def test_lines_with_ids_can_be_added_edited_and_voided_after_their_receipt_has_closed(service):
    running, totals = service({"m": MINER}, gather=BY_ID, events={"void_when": {"void": True}}), []
    first, second = ({"line_id": n} | line for n, line in enumerate(receipt(1, 0, "a", "b")))
    for message in (first, second, first | {"quantity": 5}, second | {"void": True}, {"id": 1, "void": True}):
        running.send([message])
        running.wait(70)
        running.restart()
        answer = running.ask()
        totals.append((answer["transactions"], answer["total"]))
    assert (totals, running.reasons()) == ([(1, 2), (1, 4), (1, 12), (1, 10), (0, 0)], [])
