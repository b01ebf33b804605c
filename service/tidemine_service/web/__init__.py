"""The HTTP server: the paths for programs, and the page for people."""

from tidemine_service.web.server import listen, serve
from tidemine_service.web.source import Source, held_by

__all__ = ["Source", "held_by", "listen", "serve"]
