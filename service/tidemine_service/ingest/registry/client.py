"""Fetches a schema, with those that it refers to, over the registry's REST paths."""

import base64
import http.client
import ssl
from contextlib import closing
from typing import Any, NamedTuple
from urllib.parse import quote, urlsplit

import msgspec

from tidemine.errors import SettingError
from tidemine_service.config.registry import RegistryConfig

_NO_SUCH_SCHEMA = (40401, 40402, 40403)
"""The registry's own codes for a missing subject, version and schema. Any other 404 is a wrong address."""
_MOST_BYTES = 16_000_000
_MOST_REFERENCES = 1000


class RegistryAwayError(Exception):
    """The registry cannot answer now. That is no fault of any message, so they wait."""


class UnusableSchemaError(Exception):
    """The registry has answered, and there is no schema to read the message with."""


class _Reference(msgspec.Struct):
    name: str
    subject: str
    version: int


class _Answer(msgspec.Struct, rename="camel"):
    schema: str
    schema_type: str = "AVRO"
    references: list[_Reference] | None = None


class _Error(msgspec.Struct):
    error_code: int


class Schema(NamedTuple):
    kind: str
    """AVRO, PROTOBUF or JSON."""
    text: str
    references: dict[str, str]
    """The texts that it needs, by name, each after those that it needs itself."""


class Client:
    def __init__(self, config: RegistryConfig) -> None:
        self._config, self._url = config, urlsplit(config.url)
        self._headers = {"Accept": "application/vnd.schemaregistry.v1+json, application/json"}
        try:
            self._tls = _tls(config) if self._url.scheme == "https" else None
            password = config.password_file and config.password_file.read_text().rstrip("\r\n")
        except (OSError, UnicodeError) as error:
            raise SettingError(f"cannot read a file of [schema_registry]: {error}") from None
        if config.username is not None:
            login = f"{config.username}:{config.password.get_secret_value() if config.password else password}"
            self._headers["Authorization"] = "Basic " + base64.b64encode(login.encode()).decode()

    def schema(self, schema_id: int) -> Schema:
        # "serialized" gives Protobuf as a descriptor, which needs no compiler. Other kinds ignore it.
        answer = self._get(f"schemas/ids/{schema_id}?format=serialized")
        references: dict[str, str] = {}
        if answer.schema_type != "JSON":
            self._follow(answer, references, set())
        return Schema(answer.schema_type, answer.schema, references)

    def _follow(self, answer: _Answer, references: dict[str, str], seen: set[str]) -> None:
        for name, subject, version in map(msgspec.structs.astuple, answer.references or ()):
            if name not in seen:
                seen.add(name)
                if len(seen) > _MOST_REFERENCES:
                    raise UnusableSchemaError(f"it refers to more than {_MOST_REFERENCES:,} others")
                path = f"subjects/{quote(subject, safe='')}/versions/{version}"
                inner = self._get(f"{path}?deleted=true&format=serialized")
                self._follow(inner, references, seen)
                references[name] = inner.schema

    def _get(self, path: str) -> _Answer:
        where = f"the Schema Registry at {self._config.url}"
        try:
            with closing(self._connection()) as connection:
                connection.request("GET", f"{self._url.path.rstrip('/')}/{path}", headers=self._headers)
                response = connection.getresponse()
                body = response.read(_MOST_BYTES)
        except (OSError, http.client.HTTPException) as error:
            raise RegistryAwayError(f"cannot reach {where}: {error}") from None
        if response.status == 200 and (answer := _decoded(body, _Answer)):
            return answer  # type: ignore[no-any-return]
        if response.status == 404 and (said := _decoded(body, _Error)) and said.error_code in _NO_SUCH_SCHEMA:
            raise UnusableSchemaError("the registry lacks it, or one that it refers to")
        setting = "username and password" if response.status in (401, 403) else "url"
        advice = "" if response.status >= 429 else f"; check schema_registry's {setting}"
        raise RegistryAwayError(f"{where} gave status {response.status} and no schema{advice}")

    def _connection(self) -> http.client.HTTPConnection:
        """It follows no redirect, so the password goes nowhere else."""
        host, seconds = self._url.netloc, self._config.timeout_seconds
        if self._tls is None:
            return http.client.HTTPConnection(host, timeout=seconds)
        return http.client.HTTPSConnection(host, timeout=seconds, context=self._tls)


def _decoded(body: bytes, kind: Any) -> Any:
    try:
        return msgspec.json.decode(body, type=kind)
    except (ValueError, msgspec.DecodeError):
        return None


def _tls(config: RegistryConfig) -> ssl.SSLContext:
    context = ssl.create_default_context(cafile=config.ssl_cafile)
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # Python 3.13's default, which common company CAs fail.
    if config.ssl_certfile:
        context.load_cert_chain(config.ssl_certfile, config.ssl_keyfile, password="")
    return context
