"""The real daemon, altered during audits as the file <home>.alteration says. For tests only."""

import json
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2]))

from blindfair_services.cli import main
from blindfair_services.jobs.runner import Runner
from tests.audit.alterations import altered, around

ORDERS = Path(sys.argv[sys.argv.index("--home") + 1] + ".alteration")


def run(original, *args):
    orders = json.loads(ORDERS.read_text()) if ORDERS.exists() else {}
    with altered(orders, ORDERS):
        original(*args)


with around(Runner, "_lead", run), around(Runner, "_accept", run):
    main()
