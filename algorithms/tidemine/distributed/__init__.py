"""Mining on a Dask cluster: files as sites, one file's search in parts, or the service's snapshots."""

from importlib.util import find_spec

from tidemine.errors import TidemineError

if find_spec("distributed") is None:
    raise TidemineError('mining on several workers needs Dask: pip install "dask[distributed]"')

from tidemine.distributed.cluster import ClusterAway, connect
from tidemine.distributed.files import mine_sites
from tidemine.distributed.job import Round

__all__ = ["ClusterAway", "Round", "connect", "mine_sites"]
