"""Messages of one line or one reading, gathered into events. It knows no broker."""

from tidemine_service.config.gather import GatherConfig
from tidemine_service.ingest.gathering.gatherer import Gathered, Gatherer
from tidemine_service.ingest.gathering.journal import Change

__all__ = ["Change", "GatherConfig", "Gathered", "Gatherer"]
