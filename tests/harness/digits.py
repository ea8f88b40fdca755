"""JSON that keeps digits: a number with a fraction is a Decimal, so `str()` gives back `10.10`."""

import json
from decimal import Decimal


def loads(text):
    return json.loads(text, parse_float=Decimal)


def dumps(value):
    if isinstance(value, Decimal):
        return str(value)
    if isinstance(value, dict):
        return "{" + ",".join(f"{dumps(key)}:{dumps(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(dumps, value)) + "]"
    return json.dumps(value, ensure_ascii=False)
