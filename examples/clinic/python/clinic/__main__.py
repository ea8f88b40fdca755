"""`python -m clinic` runs every scenario. `python -m clinic chat` lets you be the patient and the staff."""

import argparse
import contextlib
import sys
import threading

from .scenarios import ARRANGEMENTS, SCENARIOS
from .stage import NORTH, Clinic, open_clinic


def run_scenarios() -> None:
    for arrangement, roles in ARRANGEMENTS.items():
        print(f"Bot and resumer in {arrangement}:", flush=True)
        with open_clinic(*roles) as clinic:
            for scenario in SCENARIOS:
                scenario(clinic)
                print("  ok:", scenario.__name__.replace("_", " "), flush=True)


def chat() -> None:
    with open_clinic("both") as clinic:
        print(f"Staff page: {clinic.page_url}/#{clinic.token('reception@example.com', NORTH)}\n")
        print('You are the patient. Try "cancel A-1 because I am away", then "when are you open?".', flush=True)
        done = threading.Event()
        watcher = threading.Thread(target=show_outbox, args=[clinic, done])
        watcher.start()
        try:
            for line in sys.stdin:
                print("bot:", clinic.bots[0].write("1", line.strip()), flush=True)
        finally:
            done.set()
            watcher.join()


def show_outbox(clinic: Clinic, done: threading.Event) -> None:
    shown = 0
    while not done.wait(0.2):
        for text in clinic.records.written("1")[shown:]:
            print("bot:", text, flush=True)
            shown += 1


parser = argparse.ArgumentParser(prog="run.sh", description="The clinic example.")
parser.add_argument("mode", nargs="?", choices=["scenarios", "chat"], default="scenarios")
if parser.parse_args().mode == "chat":
    with contextlib.suppress(KeyboardInterrupt):
        chat()
else:
    run_scenarios()
