"""The `[http]` table: where the page and the paths are served, and who may read them."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field, SecretStr

from tidemine_service.config.miner import Table, Whole

_LEAST_TOKEN = 16


def _checked_token(token: SecretStr) -> SecretStr:
    if not re.fullmatch(rf"[!-~]{{{_LEAST_TOKEN},}}", token.get_secret_value()):
        raise ValueError(
            f"must be {_LEAST_TOKEN} or more ASCII characters with no space, as `openssl rand -hex 16` gives"
        )
    return token


def _checked_address(address: str) -> str:
    if not re.fullmatch(r"([\w.-]+|\[[0-9a-fA-F:.]+\]):[0-9]{1,5}", address):
        raise ValueError('must be host:port, as in "tidemine-0.tidemine:9464"')
    return address


class HttpConfig(Table):
    host: str = Field("127.0.0.1", description="The address of the page, the paths and `/metrics`.")
    port: Whole = Field(9464, ge=0, le=65535, description="Their port; 0 takes a free one.")
    token: Annotated[SecretStr, AfterValidator(_checked_token)] | None = Field(
        None,
        description="The bearer token that the page and the paths need. Off loopback, set it or `public`.",
    )
    public: bool = Field(False, description="Serve them off loopback with no token, behind your own proxy.")
    allowed_hosts: list[str] | None = Field(
        None, description="Host names to answer to, beside local ones. Off loopback the default is any."
    )
    peer_address: Annotated[str, AfterValidator(_checked_address)] | None = Field(
        None,
        description="Where other instances reach this one: by default `port`, at the address Kafka sees.",
    )
