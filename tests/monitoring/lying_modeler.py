"""The modeler's daemon, which lies as the file <home>.alteration says. For tests only."""

import json
import os
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2]))

from blindfair.errors import RefusedError
from blindfair_services.audit.binding_service import BindingService
from blindfair_services.cli import main
from blindfair_services.monitoring import counting
from tests.audit.alterations import around

ORDERS = Path(sys.argv[sys.argv.index("--home") + 1] + ".alteration")


def lie():
    return json.loads(ORDERS.read_text())["lie"] if ORDERS.exists() else None


def count(original, *args):
    indexes = original(*args)
    indexes[indexes == 2] = {"accept everyone": 1, "drop the refused": 0}.get(lie(), 2)
    return indexes


def show(original, *args):
    if lie() == "refuse":
        raise RefusedError("No.")
    shown = original(*args)
    if lie() == "guess a label":
        shown.hashes = os.urandom(len(shown.hashes))
    if lie() == "show nothing":
        shown.Clear()
    return shown


with (
    around(counting, "indexes_of", count),
    around(BindingService, "OpenSlot", show),
    around(BindingService, "ShowCounted", show),
):
    main()
