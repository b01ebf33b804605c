"""`tidemine check`"""

from typing import TYPE_CHECKING, Annotated

import typer

from tidemine.common.text import printable
from tidemine_service.cli import flags

if TYPE_CHECKING:
    from tidemine.settings import Settings


def command(
    path: flags.Config,
    sample: Annotated[
        int, typer.Option(min=0, max=1_000_000, metavar="N", help="Messages to try from each input.")
    ] = 1000,
) -> None:
    """Check all that `run` would: the configuration, the broker, the topics and the stored state.

    It shows how a sample of the input is understood. It changes nothing, and is safe beside a service.
    """
    from tidemine_service.config import load_config
    from tidemine_service.kafka.check.cluster import findings

    config = load_config(path)
    _report("configuration", f"{path} is valid")
    for name, miner in config.miners.items():
        _report("miner", f"{name}: {_described(miner.settings)}")
    warnings = 0
    for subject, text, is_warning in findings(config, sample):
        _report(subject, text, is_warning)
        warnings += is_warning
    print(f"Ready to run, with {warnings} warning{'s' * (warnings > 1)}." if warnings else "Ready to run.")


def _described(settings: "Settings") -> str:
    size = f"{settings.batch_size:,} transactions" if settings.batch_size else f"{settings.batch_seconds:g} s"
    facts = [
        f"{settings.algorithm} over {'all' if settings.span is None else settings.span} batches of {size}",
        f"decay {settings.decay:g}" if settings.decay < 1 else "",
        "for each key" if settings.per_key else "",
        f"{len(settings.prices):,} prices" if settings.prices else "",
    ]
    return ", ".join(filter(None, facts))


def _report(subject: str, finding: str, is_warning: bool = False) -> None:
    print(f"{'!! ' if is_warning else 'ok '} {subject:<14}{printable(finding)}", flush=True)
