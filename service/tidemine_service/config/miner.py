"""A `[miners.NAME]` table: the library's settings, and when the service publishes results."""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PrivateAttr,
    ValidationInfo,
    create_model,
    model_validator,
)

from tidemine.files import read_catalogue, read_prices
from tidemine.settings import SETTINGS, Settings

_LEAST_MARGIN = 3600.0


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True, allow_inf_nan=False)


def _not_a_switch(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("must be a number, not true or false")
    return value


Whole = Annotated[int, BeforeValidator(_not_a_switch)]
Number = Annotated[float, BeforeValidator(_not_a_switch)]
# The environment holds only text, so the models convert. `Settings` does all the checking.
_TYPES: dict[type, Any] = {int: Whole, float: Number, tuple: list[str | int], dict: Any, datetime: Any}

if TYPE_CHECKING:
    _Stated = Table
else:
    _Stated = create_model(
        "StatedSettings",
        __base__=Table,
        **{
            name: (
                _TYPES.get(setting.metadata["kind"], setting.metadata["kind"]) | None,
                Field(... if name == "algorithm" else None, description=setting.metadata["help"]),
            )
            for name, setting in SETTINGS.items()
        },
    )


class MinerConfig(_Stated):
    every_seconds: Number = Field(
        10, ge=0, description="Publish a changed window's result this often; 0 turns the timer off."
    )
    every_batch: bool = Field(False, description="Publish a result for every full batch.")
    future_seconds: Number | None = Field(
        None,
        gt=0,
        description="How far ahead of the watermark a lone event may be: an hour, or two batches if more.",
    )

    _settings: Settings = PrivateAttr()
    _paths: dict[str, Path] = PrivateAttr(default_factory=dict)

    @model_validator(mode="after")
    def _make_settings(self, info: ValidationInfo) -> Self:
        stated = {name: getattr(self, name) for name in SETTINGS}
        folder = (info.context or {}).get("folder", Path())
        for name, read in (("prices", read_prices), ("catalogue", read_catalogue)):
            if isinstance(stated[name], str):
                self._paths[name] = (folder / Path(stated[name]).expanduser()).absolute()
                stated[name] = read(self._paths[name])
        self._settings = Settings.of(**stated)
        if stated["window_batches"] is None and self._settings.decay == 1:
            raise ValueError(
                "state window_batches, or a decay below 1, so that the window does not grow without bound. "
                "window_batches = 0 keeps everything"
            )
        recent, span = self._settings.query.recent_batches, self._settings.span
        if recent and span and recent >= span:
            raise ValueError(
                f"recent_batches must be below the window's {span} batches, to leave a side to compare with"
            )
        if self.future_seconds is not None and self._settings.batch_seconds is None:
            raise ValueError(
                "future_seconds applies only to batches by time: leave it out, or set batch_seconds"
            )
        return self

    def keep_apart(self, groups: dict[str, str]) -> None:
        """Let no pattern hold two items of one group."""
        self._settings = self._settings.keeping_apart(groups)

    @property
    def settings(self) -> Settings:
        return self._settings

    @property
    def catalogue_path(self) -> Path | None:
        return self._paths.get("catalogue")

    @property
    def future_margin(self) -> float:
        return self.future_seconds or max(_LEAST_MARGIN, 2 * (self.settings.batch_seconds or 0))
