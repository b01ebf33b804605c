"""The `[schema_registry]` table: where the registry is, and how to prove to each other who we are."""

from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

from pydantic import Field, SecretStr, model_validator

from tidemine_service.config.miner import Number, Table

_FILES = ("password_file", "ssl_cafile", "ssl_certfile", "ssl_keyfile")


class RegistryConfig(Table):
    url: str = Field(description="The registry's address, with `http://` or `https://`.")
    username: str | None = Field(None, description="The user's name or API key.")
    password: SecretStr | None = Field(None, description="The user's password or API secret.")
    password_file: Path | None = Field(None, description="A file that holds `password`.")
    ssl_cafile: Path | None = Field(
        None, description="PEM certificates to trust, in place of the system's own."
    )
    ssl_certfile: Path | None = Field(None, description="This client's PEM certificate, for mutual TLS.")
    ssl_keyfile: Path | None = Field(None, description="Its private key, unless `ssl_certfile` holds it.")
    timeout_seconds: Number = Field(10, ge=0.1, le=300, description="How long one look-up may take.")

    @model_validator(mode="after")
    def _check(self) -> Self:
        parts = urlsplit(self.url)
        if "@" in self.url:
            raise ValueError("url is logged, so it cannot hold a password: use username and password")
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.query or parts.port == 0:
            raise ValueError('url must be like "http://127.0.0.1:8081"')
        if (self.password is not None) + (self.password_file is not None) != (self.username is not None):
            raise ValueError("username goes with one of password and password_file")
        if parts.scheme == "http" and (self.ssl_cafile or self.ssl_certfile or self.ssl_keyfile):
            raise ValueError("the ssl settings need a url with https")
        if self.ssl_keyfile and not self.ssl_certfile:
            raise ValueError("ssl_keyfile needs ssl_certfile")
        return self

    def relative_to(self, folder: Path) -> Self:
        paths = {name: folder / path.expanduser() for name in _FILES if (path := getattr(self, name))}
        return self.model_copy(update=paths)
