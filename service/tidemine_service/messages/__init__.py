"""What the service reads and publishes, other than events: requests, results, errors and dead letters."""

from tidemine_service.messages.publisher import Message, Publisher
from tidemine_service.messages.requests import BadRequest, Request, decode_request

__all__ = ["BadRequest", "Message", "Publisher", "Request", "decode_request"]
