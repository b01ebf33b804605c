"""Who is in the service's consumer group, and whether this configuration can work beside them."""

import hashlib
import math
import socket
import time
from collections.abc import Callable
from typing import Any

import orjson
from kafka import KafkaAdminClient
from kafka.admin import MemberToRemove

from tidemine.errors import SettingError
from tidemine_service.checkpoint.meaning import meaning_of
from tidemine_service.config import Config

_LOOK_SECONDS = 0.5


def _machine(config: Config) -> str:
    return f"tidemine-{socket.gethostname()}-{config.http.host}"


def client_id(config: Config) -> str:
    """The same after a restart. It also tells the other instances where this one serves HTTP."""
    stated = f"@{config.http.peer_address}" if config.http.peer_address else ""
    return f"{_machine(config)}-{config.http.port}{stated}"


def peer_address(config: Config, member: dict[str, Any]) -> str | None:
    """The host:port at which a member of the group serves HTTP, if that is known."""
    name, _, stated = member["client_id"].partition("@")
    machine, _, port = name.rpartition("-")
    if stated or not port.isdecimal() or port == "0":
        return stated or None
    is_beside = machine == _machine(config) and config.http.host not in ("", "0.0.0.0", "::")
    host = config.http.host if is_beside else member["client_host"].rpartition("/")[2]
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def protocol_name(config: Config) -> str:
    """Kafka lets only members with the same one into a group, however close together they start.

    With per-key miners several instances work at once, so they must agree on every miner. Without, one
    works at a time, and the next may bring other miners.
    """
    if not config.per_key_miners:
        return "sticky"
    meanings = {name: meaning_of(config, name, 0) for name in config.miners}
    return f"sticky-{hashlib.sha256(orjson.dumps(meanings, option=orjson.OPT_SORT_KEYS)).hexdigest()[:16]}"


def unshared(config: Config, running: str = "") -> SettingError:
    return SettingError(
        f"other instances of {config.name} run with other miners, or an earlier release, and cannot share "
        f"the work with this one. Stop them all before you start it{running and f'; these run: {running}'}"
    )


class Group:
    """The consumer group, seen from outside."""

    def __init__(self, admin: KafkaAdminClient, config: Config) -> None:
        self._admin, self._config = admin, config

    def _describe(self) -> dict[str, Any]:
        return dict(self._admin.describe_groups([self._config.name])[self._config.name])

    def members(self) -> list[str]:
        return [member["client_id"] for member in self._describe()["members"]]

    def peer_addresses(self) -> list[str]:
        others = [one for one in self._describe()["members"] if one["client_id"] != client_id(self._config)]
        return [address for member in others if (address := peer_address(self._config, member))]

    def strangers(self) -> list[str]:
        """The members that this configuration cannot share the work with."""
        group = self._describe()
        is_alike = group["protocol_data"] in ("", protocol_name(self._config))  # Empty during a rebalance.
        return [] if is_alike else [member["client_id"] for member in group["members"]]

    def remove_predecessor(self) -> None:
        """A member that had this host and port is dead. Removing it saves waiting for its session to end."""
        if self._config.http.port:
            members = self._describe()["members"]
            dead = [
                member["member_id"] for member in members if member["client_id"] == client_id(self._config)
            ]
            self._admin.remove_group_members(self._config.name, list(map(MemberToRemove, dead)))

    def lasting(self, find: Callable[[], list[str]]) -> str:
        """The members that `find` still gives after a session, which is how long a killed one stays."""
        for _ in range(math.ceil((self._config.session_seconds + 1) / _LOOK_SECONDS)):
            if not find():
                return ""
            time.sleep(_LOOK_SECONDS)
        return ", ".join(find())

    def check_shareable(self) -> None:
        if strangers := self.lasting(self.strangers):
            raise unshared(self._config, strangers)
