"""Makes a shard from the records of its state partition."""

from tidemine_service.checkpoint.errors import StateError, damaged
from tidemine_service.checkpoint.output import GLOBAL, Sink
from tidemine_service.checkpoint.records import assemble
from tidemine_service.kafka.layout import Layout
from tidemine_service.kafka.offsets import Offsets, state_partition
from tidemine_service.pipeline.context import Context
from tidemine_service.pipeline.shard import Shard, Starts


def restore_shard(
    context: Context, layout: Layout, number: int, records: dict[bytes, bytes], sink: Sink, offsets: Offsets
) -> Shard:
    """Empties `records`, to free their memory early."""
    config = context.config
    partitions = range(context.input_partitions) if number == GLOBAL else [number]
    try:
        if not records and offsets.had_state(number, layout.topic):
            raise damaged("it is empty, although this service has stored state before")
        starts = Starts(
            *(
                layout.positions(look(layout.topic, partitions))
                for look in (offsets.beginnings, offsets.committed)
            )
        )
        documents = assemble(records)
        records.clear()
        return Shard(number, context, documents, starts, sink)
    except StateError as error:
        raise StateError("{}, partition {}: {}".format(*state_partition(config, number), error)) from None
