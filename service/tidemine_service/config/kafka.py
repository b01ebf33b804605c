"""The `[kafka]` table: where the cluster is, and how to prove to each other who we are."""

import re
from pathlib import Path
from typing import Literal, Self
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field, SecretStr, field_validator, model_validator

_LOGIN = ("sasl_username", "sasl_password")
_SERVER = re.compile(r"(?P<host>[\w.-]+|\[[0-9a-fA-F:.]+\])(:(?P<port>[0-9]{1,5}))?")


class KafkaConfig(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)

    bootstrap_servers: str = Field("127.0.0.1:9092", description="Brokers as host:port, with commas between.")
    timeout_seconds: float = Field(
        10, ge=0.1, le=300, description="How long one attempt to reach the cluster may take."
    )
    max_message_bytes: int = Field(
        1_000_000,
        ge=100_000,
        le=32_000_000,
        description="The largest message to publish. Larger results go in parts.",
    )
    replication_factor: int | None = Field(
        None,
        ge=1,
        le=100,
        description="Replicas of the topics that are created: the cluster's default, but three where it can.",
    )
    compression: Literal["none", "gzip", "snappy", "lz4", "zstd"] = Field(
        "lz4", description="For all that is published: `none`, `gzip`, `snappy`, `lz4` or `zstd`."
    )
    security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] = Field(
        "PLAINTEXT", description="Whether to use TLS (`SSL`), a password (`SASL_`), or both."
    )
    ssl_cafile: Path | None = Field(
        None, description="PEM certificates to trust, in place of the system's own."
    )
    ssl_certfile: Path | None = Field(None, description="This client's PEM certificate, for mutual TLS.")
    ssl_keyfile: Path | None = Field(None, description="Its private key, unless `ssl_certfile` holds it.")
    ssl_password: SecretStr | None = Field(None, description="The private key's password.")
    ssl_password_file: Path | None = Field(None, description="A file that holds `ssl_password`.")
    sasl_mechanism: (
        Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER", "AWS_MSK_IAM"] | None
    ) = Field(None, description="`PLAIN`, `SCRAM-SHA-256`, `SCRAM-SHA-512`, `OAUTHBEARER` or `AWS_MSK_IAM`.")
    sasl_username: str | None = Field(None, description="The user's name, or OAuth's client id.")
    sasl_password: SecretStr | None = Field(
        None, description="The user's password, or OAuth's client secret."
    )
    sasl_password_file: Path | None = Field(None, description="A file that holds `sasl_password`.")
    sasl_oauth_token_url: str | None = Field(None, description="OAuth's token endpoint.")
    sasl_oauth_scope: str | None = Field(None, description="The scope to ask it for.")
    sasl_oauth_cafile: Path | None = Field(
        None, description="PEM certificates to trust for it, in place of the system's own."
    )
    sasl_oauth_extensions: dict[str, str] | None = Field(
        None, description="A table that goes to the broker with the token."
    )
    sasl_aws_region: str | None = Field(
        None, pattern=r"^[a-z0-9-]+$", description="The MSK cluster's region."
    )

    @field_validator("sasl_oauth_token_url")
    @classmethod
    def _check_token_url(cls, url: str | None) -> str | None:
        parts = urlsplit(url or "")
        is_local = parts.scheme == "http" and parts.hostname in ("localhost", "127.0.0.1", "::1")
        if url is not None and not ((parts.scheme == "https" or is_local) and parts.hostname):
            raise ValueError("must start with https://, since the client's secret goes there")
        if parts.username is not None:
            raise ValueError("may hold no user or password: set sasl_username and sasl_password")
        return url

    @field_validator("sasl_oauth_extensions")
    @classmethod
    def _check_extensions(cls, extensions: dict[str, str] | None) -> dict[str, str] | None:
        for name, value in (extensions or {}).items():
            if name == "auth" or not re.fullmatch(r"[A-Za-z]+", name) or not re.fullmatch(r"[ -~]+", value):
                raise ValueError("names are letters, and not auth; values are printable ASCII")
        return extensions

    @field_validator("bootstrap_servers", mode="before")
    @classmethod
    def _check_servers(cls, stated: object) -> str:
        servers = stated if isinstance(stated, list) else str(stated).split(",")
        matches = [_SERVER.fullmatch(str(server).strip()) for server in servers]
        if not matches or not all(match and 0 < int(match["port"] or 9092) < 65536 for match in matches):
            # The text is not repeated, since people put passwords in URLs.
            raise ValueError('must be host:port, with commas between several, as in "a:9092,b:9092"')
        return ",".join(match[0] for match in matches if match)

    @model_validator(mode="after")
    def _check_security(self) -> Self:
        stated = [name for name, value in self if value is not None]
        # Ignoring these would connect with less protection than their writer expects.
        for prefix, in_use, protocols in (
            ("ssl_", self.uses_tls, '"SSL" or "SASL_SSL"'),
            ("sasl_", self.uses_sasl, '"SASL_SSL" or "SASL_PLAINTEXT"'),
        ):
            if not in_use and (unused := [name for name in stated if name.startswith(prefix)]):
                raise ValueError(f"{unused[0]} needs security_protocol = {protocols}")
        for secret in ("ssl_password", "sasl_password"):
            if secret in stated and f"{secret}_file" in stated:
                raise ValueError(f"{secret} and {secret}_file cannot be used together: keep one")
        if self.ssl_keyfile and not self.ssl_certfile:
            raise ValueError("ssl_keyfile needs ssl_certfile")
        if self.uses_sasl:
            self._check_sasl([name for name in stated if name.startswith("sasl_")])
        return self

    def _check_sasl(self, stated: list[str]) -> None:
        mechanism = self.sasl_mechanism
        allowed = {"OAUTHBEARER": (*_LOGIN, "sasl_oauth_"), "AWS_MSK_IAM": ("sasl_aws_",)}.get(
            str(mechanism), _LOGIN
        )
        if mechanism and (unused := [n for n in stated if not n.startswith((*allowed, "sasl_mechanism"))]):
            raise ValueError(f"{unused[0]} does not go with sasl_mechanism = {mechanism}")
        if mechanism == "AWS_MSK_IAM":
            if not (self.sasl_aws_region and self.uses_tls):
                raise ValueError('AWS_MSK_IAM needs sasl_aws_region, and security_protocol = "SASL_SSL"')
        elif not (mechanism and self.sasl_username and (self.sasl_password or self.sasl_password_file)):
            raise ValueError(
                f"{self.security_protocol} needs sasl_mechanism, sasl_username, "
                "and sasl_password or sasl_password_file"
            )
        if mechanism == "OAUTHBEARER" and not self.sasl_oauth_token_url:
            raise ValueError("OAUTHBEARER needs sasl_oauth_token_url")

    @property
    def uses_tls(self) -> bool:
        return self.security_protocol.endswith("SSL")

    @property
    def uses_sasl(self) -> bool:
        return self.security_protocol.startswith("SASL")

    @property
    def max_batch_bytes(self) -> int:
        """The largest message with Kafka's framing around it: what a topic must accept."""
        return self.max_message_bytes + 4096

    def relative_to(self, folder: Path) -> Self:
        """The same settings, with relative paths starting from `folder`."""
        paths = {name: folder / value.expanduser() for name, value in self if isinstance(value, Path)}
        return self.model_copy(update=paths)
