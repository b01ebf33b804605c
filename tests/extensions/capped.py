"""A toy measure: utility, with no line counting for more than 5."""

from tidemine.measures import Measure


class Capped(Measure):
    def line_values(self, values):
        return values.clip(max=50_000)


CAPPED = Capped("capped", value_name="capped utility")
