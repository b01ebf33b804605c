"""Users' text, made safe to show."""

_CONTROLS = [*range(0x20), *range(0x7F, 0xA0), *range(0x2028, 0x202F), *range(0x2066, 0x206A)]
_ESCAPES = {code: repr(chr(code))[1:-1] for code in _CONTROLS}


def printable(text: str) -> str:
    """With its control characters spelled out, so that it cannot steer a terminal or spoil a drawing."""
    return text.translate(_ESCAPES)
