"""The `[gather]` table: how messages of one line or one reading become transactions."""

from itertools import pairwise
from typing import Annotated, Literal, Self

from pydantic import Field, StringConstraints, model_validator

from tidemine.events import EventMapping
from tidemine.events.schema import Shape
from tidemine_service.config.miner import Number, Table

# Two of these and an equals sign make an item, which has a limit of its own.
_Word = Annotated[str, StringConstraints(min_length=1, max_length=120)]


class Bands(Table):
    names: list[_Word] = Field(max_length=100, description="The bands, from the lowest to the highest.")
    edges: list[Number] = Field(description="Where each band after the first starts.")
    error: Number = Field(
        0, ge=0, description="The sensor's standard deviation, for readings that state none; 0 is exact."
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

    def shape(self, mapping: EventMapping) -> Shape:
        """The form of a message that is one line or one reading."""
        readings = (("value", self.value_field), ("error", self.error_field))
        return Shape(mapping, is_line=True, numbers=readings if self.bands else ())

    @model_validator(mode="after")
    def _check_grace(self) -> Self:
        if self.by == "id" and "grace_seconds" in self.model_fields_set:
            raise ValueError('grace_seconds applies only to by = "time": raise seconds instead')
        return self
