"""Three throw-away brokers on loopback, for tests of failover."""

import contextlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from devtools.broker import HOST, Broker, free_port, new_cluster_id

_NODES = (1, 2, 3)


@contextlib.contextmanager
def three_brokers() -> Iterator[dict[int, Broker]]:
    """The brokers by node id. Each is a controller too, and Kafka's own topics are on all three."""
    controllers, cluster_id = {node: free_port() for node in _NODES}, new_cluster_id()
    properties = {
        "controller.quorum.voters": ",".join(f"{node}@{HOST}:{port}" for node, port in controllers.items()),
        "offsets.topic.replication.factor": 3,
        "transaction.state.log.replication.factor": 3,
        "transaction.state.log.min.isr": 2,
    }
    with contextlib.ExitStack() as brokers:

        def start(node: int) -> Broker:
            return brokers.enter_context(
                Broker(
                    controller_port=controllers[node],
                    properties=properties | {"node.id": node},
                    cluster_id=cluster_id,
                    heap_megabytes=256,
                )
            )

        with ThreadPoolExecutor(len(_NODES)) as pool:  # None of them is ready until a majority is there.
            started = dict(zip(_NODES, pool.map(start, _NODES), strict=True))
        yield started
