"""Reads a few of the input's messages for `tidemine check`, in no group, and tries the miners on them."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import replace

import numpy as np
import orjson
from kafka import TopicPartition
from kafka.errors import KafkaTimeoutError

from tidemine.stream import Stream
from tidemine_service.config import Config
from tidemine_service.ingest.decoding import Decoder
from tidemine_service.ingest.explaining import Explained, explain
from tidemine_service.ingest.records import Record, Records
from tidemine_service.ingest.registry import RegistryAwayError
from tidemine_service.kafka.catalogue_reader import CatalogueReader
from tidemine_service.kafka.check.findings import Finding
from tidemine_service.kafka.connection import BrokerError, open_consumer
from tidemine_service.kafka.layout import Layout
from tidemine_service.kafka.offsets import Offsets
from tidemine_service.pipeline.context import Context
from tidemine_service.pipeline.pipeline import Pipeline
from tidemine_service.pipeline.shard_miner import with_fit_keys
from tidemine_service.telemetry.monitor import Monitor

_SHOWN_EVENTS, _SHOWN_LINES, _SHOWN_BYTES = 3, 4, 300
_STALLED_SECONDS = 30


def read_sample(
    config: Config, topic: str, partitions: int, size: int, *, newest: bool
) -> list[tuple[int, Record]]:
    """Up to `size` offsets, shared among the partitions. The records go by time, with their partitions."""
    sample: list[tuple[float, int, int, Record]] = []
    with closing(open_consumer(config.kafka, fetch_max_wait_ms=10, max_poll_records=size)) as consumer:
        places = [TopicPartition(topic, partition) for partition in range(partitions)]
        firsts, ends = consumer.beginning_offsets(places), consumer.end_offsets(places)
        filled = sorted((p for p in places if firsts[p] < ends[p]), key=lambda p: ends[p] - firsts[p])
        for left, place in zip(range(len(filled), 0, -1), filled, strict=True):
            if not (wanted := -(-(size - len(sample)) // left)):
                break
            consumer.assign([place])
            consumer.seek(
                place, position := max(firsts[place], ends[place] - wanted) if newest else firsts[place]
            )
            records, deadline = list[Record](), time.monotonic() + _STALLED_SECONDS
            while len(records) < wanted and position < ends[place]:
                if time.monotonic() > deadline:
                    raise KafkaTimeoutError(f"reading {topic} has stalled")
                records += consumer.poll(timeout_ms=50).get(place, ())
                position = consumer.position(place, timeout_ms=0) or position
            # A partition's own order stays, whatever its times.
            times = np.maximum.accumulate([record.timestamp for record in records[:wanted]]).tolist()
            sample += [(at, place.partition, r.offset, r) for at, r in zip(times, records, strict=False)]
    return [(partition, record) for _, partition, _, record in sorted(sample)]


def sample_findings(
    config: Config, layout: Layout, partitions: Mapping[str, int], size: int, *, newest: bool
) -> Iterator[Finding]:
    monitor = Monitor(config.name, config.miner_settings)
    context = Context(layout.for_pipeline(config), monitor, layout.partitions)
    with closing(Pipeline(context)) as pipeline:
        if config.catalogue_topic in partitions:
            yield from _read_catalogue(pipeline, config)
        for topic in filter(partitions.__contains__, config.inputs):
            sample = read_sample(config, topic, partitions[topic], size, newest=newest)
            which = f"the {'last' if newest else 'first'} {len(sample):,} messages of {topic}"
            if sample:
                yield from _judged(context, topic, sample, which)
            else:
                yield Finding("sample", f"{topic} has no messages yet")


def _read_catalogue(pipeline: Pipeline, config: Config) -> Iterator[Finding]:
    topic = str(config.catalogue_topic)
    with closing(Offsets(config)) as offsets, closing(CatalogueReader(pipeline, offsets, topic)) as reader:
        while not reader.is_loaded:
            reader.catch_up()
    if rejected := pipeline.context.catalogues.rejected:
        partition, (record, _, why, *_) = rejected[0]
        yield Finding(
            "refused", f"{len(rejected):,} of {topic}, first at {partition}@{record.offset}: {why}", True
        )


def _judged(context: Context, topic: str, sample: list[tuple[int, Record]], which: str) -> Iterator[Finding]:
    """The records are numbered afresh, as one partition, since a transaction's lines may be in any."""
    config, places = context.config, [f"{topic}/{partition}@{record.offset}" for partition, record in sample]
    records = replace(Records.of([record for _, record in sample]), offsets=np.arange(len(sample)))
    try:
        explained = explain(records, Decoder(config, config.kafka.timeout_seconds), context.clock.wall())
    except RegistryAwayError as error:
        raise BrokerError(str(error)) from None
    counts = Counter(each.outcome for each in explained.explanations)
    told = [f"{counts[kind]:,} {kind}{'s' * (counts[kind] != 1)}" for kind in ("event", "revision", "void")]
    told = [text for text in told if not text.startswith("0 ")] or ["no events"]
    summary = f"{which} give {', '.join(told)}; {explained.skipped:,} skipped, {counts['refused']:,} refused"
    understood = [each for each in explained.explanations if each.event is not None]
    yield Finding("sample", summary, is_warning=not understood)
    for each in understood[:_SHOWN_EVENTS]:
        yield Finding(each.outcome, f"{places[each.offset]} {_shown(each.event or {})}")
    for (reason, miners), (count, first, why) in _rejections(context, explained).items():
        by = f" by {', '.join(miners)}" if miners else ""
        value = (
            "" if miners else f": {(sample[first][1].value or b'')[:_SHOWN_BYTES].decode(errors='replace')}"
        )
        yield Finding("refused", f"{count:,} as {reason}{by}: {why}. First at {places[first]}{value}", True)


def _shown(event: dict[str, object]) -> str:
    lines = event.get("items")
    if isinstance(lines, list) and len(lines) > _SHOWN_LINES:
        event = event | {"items": [*lines[:_SHOWN_LINES], f"and {len(lines) - _SHOWN_LINES:,} more"]}
    return orjson.dumps(event).decode()


def _rejections(
    context: Context, explained: Explained
) -> dict[tuple[str, tuple[str, ...]], tuple[int, int, str]]:
    """By reason and miners: how many, the first one's place in the sample, and why."""
    found = {(e.offset, e.reason, e.message): list[str]() for e in explained.explanations if e.event is None}
    for name, settings in context.settings.items():
        stream = Stream(settings, context.catalogues.live[name])
        for events in explained.events:
            transactions, rejected = events.transactions, []
            if settings.per_key:
                transactions, rejections = with_fit_keys(transactions, context.input_partitions)
                rejected = events.rejected_records(events.transactions, rejections)
            rejected += events.rejected_records(
                transactions, stream.offer(transactions, moves_watermark=False).rejections
            )
            for record, reason, why, *_ in rejected:
                found.setdefault((record.offset, reason, why), []).append(name)
    tallies: dict[tuple[str, tuple[str, ...]], tuple[int, int, str]] = {}
    for (place, reason, why), miners in sorted(found.items()):
        count, first, text = tallies.get(kind := (reason, tuple(miners)), (0, place, why))
        tallies[kind] = count + 1, first, text
    return tallies
