"""`tidemine dead-letters`"""

import json
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated

import typer

from tidemine.common.instants import iso_time
from tidemine.common.text import printable
from tidemine_service.cli import flags
from tidemine_service.cli.terminal import say

if TYPE_CHECKING:
    from tidemine_service.kafka.letterbox import Letterbox
    from tidemine_service.messages.letters import Letter

_SHOWN_CHARACTERS = 200


def command(
    path: flags.Config,
    reason: Annotated[
        list[str] | None, typer.Option(help="Only letters with this reason. Can be repeated.")
    ] = None,
    replay: Annotated[
        bool, typer.Option("--replay", help="Send those that wait to the input again.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask before replaying.")] = False,
    show: Annotated[int, typer.Option(min=0, metavar="N", help="Show each reason's latest N letters.")] = 3,
    as_json: Annotated[bool, typer.Option("--json", help="Print every letter, as a line of JSON.")] = False,
) -> None:
    """List the dead letters by reason, and replay them after a fix.

    A replayed event goes to its own partition with its own time, for just the miners that refused it.
    No letter is replayed twice; an event that is refused again gets a new one.
    """
    from tidemine_service.config import load_config
    from tidemine_service.kafka.connection import explained
    from tidemine_service.kafka.letterbox import Letterbox

    config = load_config(path)
    with explained(config.kafka):
        box = Letterbox(config, reason or ())
        waiting = _print_json(box) if as_json else _print_reasons(box, show)
        if replay and waiting:
            say(
                f"This writes {_counted(waiting)} to {' and '.join(config.inputs)}, "
                "where other consumers see them too."
            )
            if not yes:
                typer.confirm("Go on?", abort=True, err=True)
            say(f"Replayed {_counted(box.replay())}.")
        elif replay:
            say("Nothing waits to be replayed.")
        elif waiting and not as_json:
            say("Mend the cause and restart the service. Then --replay sends those that wait again.")


@dataclass
class _Reason:
    latest: deque["Letter"]
    waiting: int = 0
    replayed: int = 0
    final: int = 0
    miners: set[str] = field(default_factory=set)


def _print_reasons(box: "Letterbox", show: int) -> int:
    """Returns how many letters wait."""
    reasons: dict[str, _Reason] = {}
    for letter, is_replayed in box.letters():
        tally = reasons.setdefault(letter.reason, _Reason(deque(maxlen=show)))
        if is_replayed:
            tally.replayed += 1
            continue
        tally.waiting += (can := box.can_replay(letter))
        tally.final += not can
        tally.miners.update(letter.miners or ["every miner"] * can)
        tally.latest.append(letter)
    for name, tally in sorted(reasons.items(), key=lambda pair: -pair[1].waiting):
        counts = {"waiting": tally.waiting, "replayed": tally.replayed, "not replayable": tally.final}
        text = ", ".join(f"{count:,} {state}" for state, count in counts.items() if count)
        print(printable(f"{name}: {text}{_named(sorted(tally.miners))}"))
        for letter in tally.latest:
            value = (letter.original.value or b"")[:_SHOWN_CHARACTERS].decode(errors="backslashreplace")
            print(printable(f"  {iso_time(letter.rejected_at // 1000)}  {_place(letter)}  {letter.error}"))
            print(printable(f"    {value}"))
    if not reasons:
        print("There are no such dead letters.")
    return sum(tally.waiting for tally in reasons.values())


def _print_json(box: "Letterbox") -> int:
    waiting = 0
    for letter, is_replayed in box.letters():
        waiting += not is_replayed and box.can_replay(letter)
        key, value, headers = letter.original
        facts = {
            "reason": letter.reason,
            "error": letter.error,
            **letter.origin._asdict(),
            "miners": letter.miners,
        }
        facts |= {"refused": iso_time(letter.rejected_at / 1000), "replayed": is_replayed}
        original = {"key": _text(key), "value": _text(value), "headers": [(n, _text(v)) for n, v in headers]}
        print(json.dumps(facts | original))
    return waiting


def _text(data: bytes | None) -> str | None:
    return None if data is None else data.decode(errors="backslashreplace")


def _place(letter: "Letter") -> str:
    return "{}/{}@{}".format(*letter.origin)


def _named(miners: Iterable[str]) -> str:
    return f" (refused by {names})" if (names := ", ".join(miners)) else ""


def _counted(letters: int) -> str:
    return f"{letters:,} message{'s' * (letters != 1)}"
