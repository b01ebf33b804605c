"""What an operator sees of a running service: metrics, health and the live page."""

from tidemine_service.web.monitor import Monitor, State
from tidemine_service.web.server import serve

__all__ = ["Monitor", "State", "serve"]
