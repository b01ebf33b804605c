"""Quix Streams validating and windowing events exactly once. Prints its events a second.

It runs under the Python that QUIX_PYTHON names, since its pins differ from tidemine's.
Arguments: broker, topic, events in it, state folder, `keep` or `count`, and the most seconds to run.
"""

import sys
import time
import uuid
from importlib.metadata import version
from typing import Annotated, NotRequired

from pydantic import Field, TypeAdapter
from quixstreams import Application
from quixstreams.dataframe.windows import Collect, Count
from typing_extensions import TypedDict


class Line(TypedDict):
    item: Annotated[str, Field(min_length=1, max_length=1000)]
    quantity: NotRequired[float]
    price: NotRequired[float]
    probability: NotRequired[Annotated[float, Field(ge=0, le=1)]]


class Event(TypedDict):
    id: NotRequired[str]
    items: list[Line]


def main(broker: str, topic: str, events: str, folder: str, work: str, seconds: str) -> None:
    seen, start = 0, 0.0

    def count(*_: object) -> None:
        nonlocal seen, start
        seen += 1
        start = start or time.perf_counter()
        if seen % 1000 == 0 and (seen >= int(events) or time.perf_counter() - start > float(seconds)):
            print(version("quixstreams"), seen / (time.perf_counter() - start), flush=True)
            application.stop()

    application = Application(
        broker_address=broker,
        consumer_group=f"{topic}.quix-{uuid.uuid4().hex}",
        auto_offset_reset="earliest",
        processing_guarantee="exactly-once",
        commit_interval=1,
        state_dir=folder,
        on_message_processed=count,
        loglevel="ERROR",
    )
    stream = application.dataframe(application.topic(topic, value_deserializer="bytes"))
    windows = stream.apply(TypeAdapter(Event).validate_json).tumbling_window(duration_ms=3_600_000)
    windows.agg(events=Collect() if work == "keep" else Count()).final()
    application.run()


if __name__ == "__main__":
    main(*sys.argv[1:])
