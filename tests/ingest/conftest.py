from tests.service.conftest import deploy, service

__all__ = ["deploy", "service"]
