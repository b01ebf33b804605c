"""`tidemine request`"""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tidemine.errors import InputError, SettingError
from tidemine_service.cli import flags
from tidemine_service.cli.terminal import say

if TYPE_CHECKING:
    from tidemine_service.config import Config

_PATIENCE_SECONDS = 5


@flags.query_flags
def command(
    miner: Annotated[str, typer.Argument(help="The miner to ask.")],
    path: flags.Config,
    key: Annotated[str | None, typer.Option(help="Whose window to mine, for a miner with per_key.")] = None,
    items: flags.Basket = None,
    by: flags.By = None,
    compare: Annotated[bool, typer.Option("--compare", help="Compare --key with the other keys.")] = False,
    since: Annotated[
        str | None, typer.Option(metavar="TIME", help="Compare the span from then with as long a one before.")
    ] = None,
    until: Annotated[str | None, typer.Option(metavar="TIME", help="Where that span ends.")] = None,
    timeout: Annotated[
        float, typer.Option(min=0, metavar="SECONDS", help="How long to wait for the answer; 0 is for ever.")
    ] = 120,
    as_json: flags.AsJson = False,
    output: flags.Output = None,
    plot: flags.Plot = None,
    show: flags.Show = 20,
    *,
    query: dict[str, Any],
) -> None:
    """Ask the running service for patterns, a comparison or suggestions, and print the answer.

    It covers every event that is in the input topic now. Settings left out are the miner's own.
    """
    from tidemine.files.selection import seconds_of
    from tidemine_service.cli.received import add_message
    from tidemine_service.cli.results import Results
    from tidemine_service.config import load_config

    config = load_config(path)
    if miner in config.miners:  # A mistake is told at once, also where no service is running.
        config.miners[miner].settings.ask(**query)
    if plot and (items or by):
        raise SettingError("--plot draws patterns, not suggestions: leave it out")
    span = {name: seconds_of(name, time) for name, time in {"since": since, "until": until}.items() if time}
    asked = {"compare": span or compare or None, "suggest": items or ([] if by else None), "by": by}
    with Results(as_json=as_json, output=output, plot=plot, show=show) as results:
        answer = _ask(config, {"miner": miner, "key": key, **asked, **query}, timeout or math.inf)
        if "error" in answer:
            raise InputError(f"the service refused the request: {answer['error']}")
        add_message(results, answer)
    raise typer.Exit(results.status)


def _ask(config: "Config", request: dict[str, Any], timeout: float) -> dict[str, Any]:
    import uuid

    import orjson

    from tidemine_service.kafka.sending import sending
    from tidemine_service.kafka.subscription import subscribe

    request_id = str(uuid.uuid4())
    try:
        body = orjson.dumps({"id": request_id} | {n: v for n, v in request.items() if v is not None})
    except TypeError:
        raise InputError("the request holds text that is not UTF-8") from None
    with subscribe(config, request["miner"], say) as subscription:
        with sending(config, config.requests_topic) as sender:
            sender.send([(None, body)])

        def arrivals() -> Iterator[dict[str, Any]]:
            yield from subscription.results(min(timeout, _PATIENCE_SECONDS))
            if timeout > _PATIENCE_SECONDS:
                say(f"Waiting for the service {config.name}, which may be reading a backlog, or not running.")
                yield from subscription.results(timeout - _PATIENCE_SECONDS)

        for message in arrivals():
            if message.get("request_id") == request_id:
                return message
    raise TimeoutError(
        f"no answer from {request['miner']} within {timeout:g} s: see that `tidemine run` is running with "
        "this configuration, or raise --timeout"
    )
