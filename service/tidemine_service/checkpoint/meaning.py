"""The settings that stored state depends on, and the error when one of them has changed."""

from collections.abc import Mapping
from typing import Any

import orjson

from tidemine_service.checkpoint.errors import StateError
from tidemine_service.config import Config


def meaning_of(config: Config, miner: str, input_partitions: int) -> dict[str, Any]:
    """The settings under which a miner's stored rows and offsets make sense."""
    settings = config.miners[miner].settings
    return {
        "input": config.input,
        "algorithm": settings.algorithm,
        "batch_size": settings.batch_size,
        "batch_seconds": settings.batch_seconds,
        "batch_origin": settings.batch_origin,
        "utility": None if settings.utility == "revenue" else settings.utility,
        "exclude_items": sorted(settings.exclude_items),
        "gather": config.gather and config.gather.model_dump(include={"by", "seconds"}),
        "partitions": input_partitions if settings.per_key else None,
    }


def changed_meaning(miner: str, setting: str, before: Any, now: Any) -> StateError:
    before, now = (orjson.dumps(value).decode().replace("null", "not set") for value in (before, now))
    reset = (
        f"run `tidemine reset {miner}` to discard what it holds, with `--from earliest` to replay the input"
    )
    if setting == "partitions":
        return StateError(
            f"the input topic had {before} partitions and now has {now}, so keys have moved, and miner "
            f"{miner} would split their windows. To go on, run `tidemine reset {miner}`"
        )
    return StateError(
        f"miner {miner} was stored with {setting} {before} and is now configured with {now}, which changes "
        f"what its window means. Change it back, or {reset}"
    )


def check_meaning(miner: str, before: Mapping[str, Any], now: Mapping[str, Any]) -> None:
    for setting, value in now.items():
        if before.get(setting) != value:
            raise changed_meaning(miner, setting, before.get(setting), value)
