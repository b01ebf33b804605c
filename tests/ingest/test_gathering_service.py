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
