"""The HTTP server and its page."""

from tidemine_service.web.server import serve

__all__ = ["serve"]
