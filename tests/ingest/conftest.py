from tests.service.conftest import clock, deploy, service

__all__ = ["clock", "deploy", "service"]
