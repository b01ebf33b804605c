"""Playing a file's transactions through a miner, for `tidemine mine`."""

from collections.abc import Callable, Iterator
from contextlib import nullcontext

from tidemine.miner import Miner
from tidemine.model.transactions import Transactions
from tidemine.queries.sides import EmptySide
from tidemine.result import Result
from tidemine.settings import Settings
from tidemine.snapshot import Snapshot
from tidemine_service.cli.inputs import check_keys
from tidemine_service.cli.progress import Advance, progress_bar
from tidemine_service.cli.results import Results
from tidemine_service.cli.terminal import say

Search = Callable[[Snapshot, Advance], Result]


def search_by(engine: str, threads: int | None) -> Search:
    if engine == "published":
        from tidemine.published import Engine

        published = Engine()
        return lambda snapshot, _: published.mine(snapshot)
    return lambda snapshot, advance: snapshot.mine(threads=threads, progress=advance)


def play(
    transactions: Transactions, settings: Settings, search: Search, results: Results, *, every_batch: bool
) -> None:
    check_keys(transactions, settings)
    miner = Miner(settings)
    expected = _expected_results(transactions, settings, every_batch=every_batch)
    # A bar cannot stay up while results print below it; there, each search has its own.
    with nullcontext() if results.prints_to_terminal else progress_bar("Mining") as overall:
        for done, snapshot in enumerate(_snapshots(miner, transactions, every_batch=every_batch)):
            with (
                nullcontext(_share(overall, done, expected)) if overall else progress_bar("Mining") as advance
            ):
                try:
                    result = search(snapshot, advance)
                except EmptySide:
                    if every_batch:  # The first batches have nothing to be compared with.
                        continue
                    raise
            results.add(result)
    for remark in miner.remarks:
        say(remark)


def _expected_results(transactions: Transactions, settings: Settings, *, every_batch: bool) -> int | None:
    if every_batch:
        return len(transactions) // settings.batch_size + 1 if settings.batch_size else None
    return len(set(transactions.keys)) if settings.per_key and transactions.keys is not None else 1


def _share(advance: Advance, done: int, expected: int | None) -> Advance:
    """Reports one search's progress as a part of all."""
    return lambda fraction: advance(min((done + fraction) / expected, 1)) if expected else None


def _snapshots(miner: Miner, transactions: Transactions, *, every_batch: bool) -> Iterator[Snapshot]:
    if every_batch and len(transactions):
        yield from miner.play(transactions)
        return
    miner.extend(transactions)
    yield from map(miner.snapshot, sorted(miner.keys, key=lambda key: (key is not None, key)) or [None])
