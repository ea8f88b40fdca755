"""Hooks for schemathesis. Ids and digests that it makes up name nothing, so most of its calls are given real ones."""

import json
import os
import random

import schemathesis

REAL = json.loads(os.environ["FUZZ_REAL"])
chance = random.Random(0)


@schemathesis.hook
def before_call(context, case, kwargs):
    request, body = chance.choice(REAL["requests"]), case.body if isinstance(case.body, dict) else {}
    real = REAL["names"] | {"id": request["id"], "digest": request["digest"], "action": request["action"]}
    if case.path.startswith("/v1/continuations"):
        real["id"] = REAL["continuation"]
    for part in [case.path_parameters or {}, body]:
        for name in sorted(part.keys() & real.keys()):
            if chance.random() < 0.8:
                part[name] = real[name]
    # A long poll would only make the run long.
    for part in [case.query or {}, body]:
        if 0 < number(part.get("wait")) <= 61:
            part["wait"] = 0


def number(value):
    try:
        return float(value[0] if isinstance(value, list) and value else value)
    except (TypeError, ValueError, OverflowError):
        return 0
