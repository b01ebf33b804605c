"""The `[gather]` table: how messages of one line or one reading become transactions."""

from functools import cached_property
from itertools import pairwise
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, StringConstraints, model_validator

from tidemine.events import EventMapping
from tidemine.events.schema import Shape
from tidemine.model.catalogue import item_name
from tidemine_service.config.miner import Number, Table

# Two of these and an equals sign make an item, which has a limit of its own.
_Word = Annotated[str, StringConstraints(min_length=1, max_length=120), AfterValidator(item_name)]


class Bands(Table):
    names: list[_Word] = Field(max_length=100, description="The bands, from the lowest to the highest.")
    edges: list[Number] = Field(description="Where each band after the first starts.")
    error: Number = Field(
        0, ge=0, description="The sensor's standard deviation, for readings that state none; 0 is exact."
    )
    valid: tuple[Number, Number] | None = Field(
        None, description="The lowest and highest reading to believe."
    )

    @model_validator(mode="after")
    def _check_edges(self) -> Self:
        if len(self.edges) != len(self.names) - 1:
            raise ValueError(
                "edges lie between the names, so there must be one fewer, "
                'as in names = ["cold", "mild", "warm"] and edges = [18, 23]'
            )
        if any(low >= high for low, high in pairwise(self.edges)):
            raise ValueError("edges must rise")
        if self.valid and self.valid[0] >= self.valid[1]:
            raise ValueError("valid must rise, as in [-40, 85]")
        if len(set(self.names)) < len(self.names):
            raise ValueError("names must differ from each other")
        return self


class GatherConfig(Table):
    by: Literal["time", "id"] = Field(description="Gather a key's messages by time bucket, or by their `id`.")
    seconds: Number = Field(
        ge=0.001, le=86_400 * 31, description="The bucket's length, or the quiet gap that ends an id."
    )
    grace_seconds: Number = Field(5, ge=0, description="How long a bucket stays open past its end.")
    value_field: str = Field("value", description="Where a reading keeps its number.")
    error_field: str = Field("error", description="Where a reading keeps its standard deviation.")
    open_megabytes: Number = Field(
        64, gt=0, description="Past this much for one partition, the transaction due soonest closes early."
    )
    bands: dict[_Word, Bands] = Field(default_factory=dict, description="The bands of each measured item.")

    readings: list[str] = Field([], description="The fields of a message that holds several readings.")
    states: list[_Word] = Field([], description="The sensors whose numbers are states, not measurements.")
    silent_seconds: Number = Field(900, gt=0, description="A key with no reading for this long is silent.")

    @cached_property
    def sensors(self) -> list[str]:
        """What the `readings` are called: by the last step of each path."""
        return [item_name(path.rpartition(".")[2]) for path in self.readings]

    @property
    def sensor_of_band(self) -> dict[str, str]:
        return {f"{sensor}={name}": sensor for sensor, bands in self.bands.items() for name in bands.names}

    @property
    def has_values(self) -> bool:
        """A till's line may have a `value` that means something else."""
        return bool(self.bands or self.states or self.readings) or self.by == "time"

    @property
    def lists_readings(self) -> bool:
        """The lines of a message with `items` may be readings, which are gathered as single ones are."""
        return self.by == "time" and bool(self.bands or self.states) and not self.readings

    def shapes(self, mapping: EventMapping) -> list[Shape]:
        """The forms that a message may have. It takes the first that it fits."""
        if self.readings:
            return [Shape(mapping, "readings", (("reading", tuple(self.readings)),)), Shape(mapping)]
        # Unless there are sensors, a mapped field may have one of these names.
        taken = () if self.bands or self.states else {path.partition(".")[0] for path in mapping.all_paths}
        paths = {"value": self.value_field, "error": self.error_field} if self.has_values else {}
        further = tuple((name, () if path in taken else (path,)) for name, path in paths.items())
        return [
            Shape(mapping, "line", further),
            Shape(mapping, "event", further if self.lists_readings else ()),
        ]

    @model_validator(mode="after")
    def _check_grace(self) -> Self:
        if self.by == "id" and "grace_seconds" in self.model_fields_set:
            raise ValueError('grace_seconds applies only to by = "time": raise seconds instead')
        if len(set(self.sensors)) < len(self.sensors):
            raise ValueError("readings are named by their last steps, which must differ")
        if self.readings and (
            unread := [*self.bands.keys() - self.sensors, *set(self.states) - {*self.sensors}]
        ):
            raise ValueError(f"{unread[0]} has bands or states, but is not in readings")
        if self.readings and self.model_fields_set & {"value_field", "error_field"}:
            raise ValueError("value_field and error_field are for one reading in a message: leave them out")
        return self
