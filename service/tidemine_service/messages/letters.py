"""Dead letters: joining those of one event, and reading them back."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from tidemine_service.messages.headers import Origin
from tidemine_service.messages.publisher import Message


def joined_letters(by_miner: Sequence[Sequence[tuple[str, Message]]]) -> list[tuple[str, Message]]:
    """One letter for an event that several miners rejected for one reason, which names them all."""
    joined: dict[object, tuple[str, Message]] = {}
    for letters in by_miner:
        seen = Counter[object]()  # Gathered transactions can be alike in all that a letter shows.
        for topic, letter in letters:
            facts = dict(letter.headers)
            event = (letter.key, letter.value, *map(facts.get, ("reason", "topic", "partition", "offset")))
            seen[event] += 1
            if (first := joined.setdefault((event, seen[event]), (topic, letter))[1]) is not letter:
                last = max(index for index, (name, _) in enumerate(first.headers) if name == "miner")
                first.headers[last] = "miner", b"%s,%s" % (first.headers[last][1], facts["miner"])
    return list(joined.values())


class Letter(NamedTuple):
    """A dead letter, as it is read back."""

    reason: str
    error: str
    origin: Origin
    miners: tuple[str, ...]
    original: Message
    sent_at: int
    """In Unix milliseconds, as is `rejected_at`."""
    rejected_at: int
    is_cut: bool


def read_letter(message: Message, rejected_at: int) -> Letter | None:
    """None if it is not one of the service's."""
    try:
        kept = int(dict(message.headers).get("original_headers", 0))
        facts = {name: value.decode(errors="replace") for name, value in message.headers[kept:]}
        return Letter(
            facts["reason"],
            facts["error"],
            Origin(facts["topic"], int(facts["partition"]), int(facts["offset"])),
            tuple(facts["miner"].split(",")) if "miner" in facts else (),
            message._replace(headers=message.headers[:kept]),
            int(facts.get("timestamp", rejected_at)),  # Those of release 0.1 have none.
            rejected_at,
            "truncated" in facts,
        )
    except (KeyError, ValueError):
        return None
