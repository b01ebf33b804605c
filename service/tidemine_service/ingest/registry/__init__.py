"""Avro, Protobuf and JSON Schema through a Schema Registry. Each becomes JSON, to be read as any event."""

from tidemine_service.ingest.registry.client import RegistryAwayError
from tidemine_service.ingest.registry.transcoder import Transcoder

__all__ = ["RegistryAwayError", "Transcoder"]
