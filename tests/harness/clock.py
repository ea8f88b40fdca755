"""A wall clock that is off."""

import subprocess


def wrong_clock(offset):
    """The environment for a program whose clock is off by so much, such as "+2h"."""
    # The faketime command stays between a test and its child, so only its library is borrowed.
    ask = ["faketime", "-m", "-f", "+0", "printenv", "LD_PRELOAD"]
    library = subprocess.run(ask, capture_output=True, text=True, check=True).stdout.strip()
    return {"LD_PRELOAD": library, "FAKETIME": offset, "DONT_FAKE_MONOTONIC": "1"}
