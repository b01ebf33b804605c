"""The latest rejected messages, each once however many miners rejected it."""

import time
from collections import OrderedDict
from typing import Any

from tidemine.common.instants import iso_time

_SHOWN = 200
_REMEMBERED = 20_000
"""Miners take a poll one after another, so this must cover all the messages of one."""


class Rejections:
    def __init__(self) -> None:
        self.count = 0
        self._places: OrderedDict[str, None] = OrderedDict()
        self._shown: OrderedDict[str, dict[str, Any]] = OrderedDict()

    def add(self, place: str, miner: str, facts: dict[str, Any]) -> None:
        """`miner` is empty if no miner could read the message."""
        if place not in self._places:
            self.count += 1
            self._places[place] = None
            self._shown[place] = facts | {"place": place, "time": time.time(), "miners": []}
            for held, most in ((self._places, _REMEMBERED), (self._shown, _SHOWN)):
                if len(held) > most:
                    held.popitem(last=False)
        if miner and place in self._shown and miner not in (miners := self._shown[place]["miners"]):
            self._shown[place]["miners"] = [*miners, miner]

    def view(self) -> list[dict[str, Any]]:
        """Newest first."""
        return [one | {"time": iso_time(one["time"])} for one in reversed(self._shown.values())]
