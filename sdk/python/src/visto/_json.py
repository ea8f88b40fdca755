"""JSON whose numbers keep their digits: a number with a fraction or an exponent is a `Decimal`, never a float."""

import json
from collections.abc import Mapping
from datetime import date
from decimal import Decimal, InvalidOperation
from typing import Any, NoReturn, Self

# Python refuses to convert longer integers from text, and nobody wants this many zeros written out.
_MOST_DIGITS = 4000


class _Spelled(Decimal):
    """A number such as `1e3` or `-0`, which Python would write back differently."""

    spelling: str

    def __new__(cls, spelling: str) -> Self:
        number = super().__new__(cls, spelling)
        number.spelling = spelling
        return number

    def __reduce__(self) -> tuple[type[Self], tuple[str]]:
        return type(self), (self.spelling,)


def loads(text: str | bytes) -> Any:
    """Parse JSON. Raises `ValueError` on anything that the gate would call malformed."""
    try:
        return json.loads(
            text, parse_float=_decimal, parse_int=_integer, parse_constant=_refuse, object_pairs_hook=_object
        )
    except (InvalidOperation, RecursionError) as error:
        raise ValueError("The JSON is nested too deeply, or has a number out of range.") from error


def dumps(value: object) -> str:
    """Write JSON. Takes `Decimal`, `date` and `datetime` besides the usual types."""
    match value:
        case Decimal():
            return _spell(value) if value.is_finite() else _refuse(str(value))
        case date():
            return json.dumps(value.isoformat())
        case Mapping():
            if not all(isinstance(key, str) for key in value):
                raise TypeError("The keys of a JSON object must be strings.")
            return "{" + ",".join(f"{dumps(key)}:{dumps(item)}" for key, item in value.items()) + "}"
        case list() | tuple():
            return "[" + ",".join(map(dumps, value)) + "]"
        case _:
            return json.dumps(value, ensure_ascii=False, allow_nan=False)


def _spell(number: Decimal) -> str:
    if isinstance(number, _Spelled):
        return number.spelling
    return format(number, "f") if abs(number.adjusted()) < _MOST_DIGITS else str(number)


def _decimal(text: str) -> Decimal:
    number = Decimal(text)
    return number if _spell(number) == text else _Spelled(text)


def _integer(text: str) -> int | Decimal:
    return _Spelled(text) if text == "-0" or len(text) > _MOST_DIGITS else int(text)


def _refuse(text: str) -> NoReturn:
    raise ValueError(f"{text} is not a JSON number.")


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result: dict[str, Any] = {}
    for key, value in pairs:
        if key in result:
            raise ValueError(f"The key {key!r} appears twice.")
        result[key] = value
    return result
