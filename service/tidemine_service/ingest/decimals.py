"""Decimals as Kafka Connect and Confluent's Protobuf write them: a whole number in bytes, and a scale."""

from decimal import Decimal

_LARGEST_SCALE = 1000


def scaled_decimal(unscaled: bytes, scale: int) -> Decimal:
    if abs(scale) > _LARGEST_SCALE:
        raise ValueError(f"a decimal has the scale {scale}")
    return Decimal(int.from_bytes(unscaled, "big", signed=True)).scaleb(-scale)
