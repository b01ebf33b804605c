"""A seeded run of kills, broker restarts and frozen instances, held to the library's results.

TIDEMINE_FAULT_KILLS=100 makes it the full run, over a million events. TIDEMINE_FAULT_SEED picks another.
"""

import os
import random
import signal
import time
from collections import Counter

from devtools.broker import free_port
from tests.service import faults
from tests.service.events import LAST_YEAR, baskets, essence
from tests.service.on_kafka import until
from tidemine.events import to_transactions
from tidemine.stream import Stream

KILLS = int(os.environ.get("TIDEMINE_FAULT_KILLS", "7"))
SEED = int(os.environ.get("TIDEMINE_FAULT_SEED", "1"))
ROUND = 10_000 if KILLS >= 100 else 2000
STORES = [f"store{number}" for number in range(5)]
MINERS = {
    "sliding": {"algorithm": "shau", "batch_size": 900, "window_batches": 7, "top_k": 10},
    "damped": {"algorithm": "uds-fim", "batch_size": 1700, "decay": 0.5, "top_k": 10},
    "landmark": {"algorithm": "sum", "batch_size": 3 * ROUND, "window_batches": 0, "min_value": 100},
    "timed": {"algorithm": "hui", "batch_seconds": 60 * ROUND, "window_batches": 3, "top_k": 10},
    "stores": {"algorithm": "ihuqi", "batch_size": 700, "window_batches": 2, "top_k": 5, "per_key": True},
}


class Run:
    def __init__(self, service, cluster):
        self.service, self.cluster, self.rng = service, cluster, random.Random(SEED)
        self.port, self.rounds, self.faults = free_port(), 0, Counter()
        self.library = {name: Stream(service.settings(name)) for name in MINERS}
        self.expected = {name: [] for name in MINERS}
        self.requests = {}

    def send_round(self):
        # Rounds end in the middle of a time batch, where the clock's running on closes none.
        start = (LAST_YEAR // (60 * ROUND) + self.rounds + 0.5) * 60 * ROUND
        events = [
            event | {"timestamp": start + 60 * number, "key": self.rng.choice(STORES)}
            for number, event in enumerate(baskets(ROUND, seed=self.rng.random(), items=30))
        ]
        place = self.rng.randrange(ROUND)
        self.service.send([*events[:place], f"junk {self.rounds}".encode(), *events[place:]])
        self.rounds += 1
        self.requests[self.service.request("landmark", top_k=1)] = self.rounds * ROUND
        transactions = to_transactions(events)
        for name, miner in self.library.items():
            miner.offer(
                transactions, lambda shot, name=name: self.expected[name].append(essence(shot.mine()))
            )

    def kill_at(self, moment):
        if moment == "any time":
            instance = self.service.spawn(self.port)
            self.send_round()
            until(lambda: '"restored"' in instance.log)
            time.sleep(self.rng.uniform(0, 2))
            instance.kill()
        else:
            calls = self.rng.randint(1, {"after_fencing": 2, "rebuilding": 3, "polling": 30}.get(moment, 6))
            instance = self.service.spawn(self.port, faults.command(moment, calls))
            self.send_round()
            until(lambda: instance.process.poll() is not None or self._nudge(), 300)
        assert instance.process.returncode == -signal.SIGKILL, instance.log
        self.faults[moment] += 1

    def _nudge(self):
        """Gives an instance that has caught up more to commit."""
        time.sleep(0.5)
        self.requests[self.service.request("sliding", top_k=1)] = 0

    def restart_broker(self):
        instance = self.service.spawn(self.port).reach("running")
        self.send_round()
        self.cluster.restart(kill=self.rng.random() < 0.5)
        self.send_round()
        self.service.ask("sliding")
        assert instance.process.poll() is None, instance.log
        instance.kill()
        self.faults["broker restart"] += 1

    def freeze(self):
        frozen = self.service.spawn(self.port).reach("running")
        other = self.service.spawn()
        self.send_round()
        frozen.freeze()
        self.service.ask("sliding")
        self.send_round()
        frozen.thaw()
        self.service.ask("stores", key=STORES[0])
        assert other.stop() == 0, other.log
        assert frozen.process.poll() is None, frozen.log
        frozen.kill()
        self.faults["frozen instance"] += 1


def test_no_fault_loses_or_doubles_anything(deploy, start_broker):
    cluster = start_broker()
    service = deploy(
        {name: miner | {"every_batch": True, "every_seconds": 1} for name, miner in MINERS.items()},
        cluster.address,
    )
    run = Run(service, cluster)
    moments = [*faults.MOMENTS, "any time"]
    plan = [moments[number % len(moments)] for number in range(KILLS)] + ["broker", "freeze"] * (
        1 + KILLS // 25
    )
    run.rng.shuffle(plan)
    first = service.spawn(run.port)
    run.send_round()
    service.ask("landmark")
    first.kill()
    for fault in plan:
        {"broker": run.restart_broker, "freeze": run.freeze}.get(
            fault, lambda fault=fault: run.kill_at(fault)
        )()
        service.read()

    last = service.spawn(run.port)
    for name, miner in run.library.items():
        for key in miner.windows:
            assert essence(service.ask(name, key=key)) == essence(miner.snapshot(key).mine())
    until(lambda: all(map(service.answers, run.requests)))
    until(lambda: len(service.triggered("batch")) >= sum(map(len, run.expected.values())))
    assert last.stop() == 0
    results = service.read_to_end()

    for name, expected in run.expected.items():
        assert [
            essence(result) for result in service.triggered("batch") if result["miner"] == name
        ] == expected
    for request_id, sent in run.requests.items():
        (answer,) = [result for result in results if result["request_id"] == request_id]
        assert answer["transactions"] >= sent
    timed = [(r["miner"], r["key"], r["last_batch"], r["transactions"]) for r in service.triggered("timer")]
    assert len(set(timed)) == len(timed)
    assert [letter["value"] for letter in service.dead_letters] == [b"junk %d" % n for n in range(run.rounds)]
    print(f"\n{run.rounds * ROUND:,} events, {len(results):,} results, faults: {dict(run.faults)}")
