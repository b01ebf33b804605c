"""Quix Streams validating and windowing events exactly once. Prints its version and pace.

It runs under the Python that QUIX_PYTHON names, since its pins differ from tidemine's.
Arguments: broker, topic, events in it, the most seconds to run, a state folder, and `keep` or `count`.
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


def main(broker: str, topic: str, events: str, seconds: str, folder: str, work: str) -> None:
    seen, start, used = 0, 0.0, 0.0

    def count(*_: object) -> None:
        nonlocal seen, start, used
        seen += 1
        if seen == 1:
            start, used = time.perf_counter(), time.process_time()
        if seen % 1000 == 0 and (seen >= int(events) or time.perf_counter() - start > float(seconds)):
            rates = seen / (time.perf_counter() - start), seen / (time.process_time() - used)
            print(version("quixstreams"), *rates, flush=True)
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
