"""Messages of one line or one reading, gathered into transactions."""

from tidemine_service.ingest.gathering.gatherer import Gatherer
from tidemine_service.ingest.gathering.journal import StoredCopy
from tidemine_service.ingest.gathering.sharing import share_gatherers

__all__ = ["Gatherer", "StoredCopy", "share_gatherers"]
