"""The real daemon, with the part in a readout that <home>.alteration gives it. For tests only."""

import json
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2]))

from blindfair.errors import JobError
from blindfair_services.certification import protocol
from blindfair_services.cli import main
from blindfair_services.cohorts import matching
from tests.certification.readouts import ATTACKS, PEOPLE

ORDERS = Path(sys.argv[sys.argv.index("--home") + 1] + ".alteration")
modeler, lead = protocol.modeler, matching.lead


def undefended(*arguments):
    with ATTACKS[json.loads(ORDERS.read_text())["attack"]][1]():
        modeler(*arguments)


def attack(*arguments):
    read = ATTACKS[json.loads(ORDERS.read_text())["attack"]][0](*arguments)
    ORDERS.with_suffix(".read").write_text(json.dumps(read))
    raise JobError("The attack is over.")


protocol.modeler, protocol.regulator = undefended, attack
matching.lead = lambda channel, subjects, own: lead(channel, subjects[:PEOPLE], own)
main()
