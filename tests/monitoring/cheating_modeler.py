"""A modeler's daemon that deviates in a period's audit, as its orders say. For tests only."""

import sys
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[2]))

from blindfair.errors import JobError
from blindfair_services.audit import protocol
from blindfair_services.cli import main
from blindfair_services.cohorts.ledger import Ledger
from blindfair_services.monitoring import counting, job
from tests.system.altered_daemon import around, order

_runs = []


@around(job, "_payable")
def lack(original, *args):
    """While it breaks runs off, it lacks other people in each."""
    own = original(*args)
    lacked = order("lack") or (len(_runs) if order("break off") else 0)
    return own.keep(np.arange(min(lacked, len(own)), len(own)))


@around(counting, "indexes_of")
def empty_slots(original, *args):
    indexes = original(*args)
    indexes[:, : order("empty") or 0] = 0
    return indexes


@around(counting, "totals_of")
def state_totals(original, *args):
    totals = original(*args)
    return totals.model_copy(update={"refused": order("refused") or totals.refused})


@around(Ledger, "is_unexposed")
def claim_exposure(original, *args):
    return original(*args) and not order("break off")


@around(Ledger, "_accounts")
def forget_spending(original, *args):
    accounts = original(*args)
    return np.zeros_like(accounts) if order("break off") else accounts


@around(Ledger, "_with_part_set_aside")
def ignore_monitoring(original, *args):
    return args[-1] if order("ignore monitoring") else original(*args)


@around(protocol, "modeler")
def break_off(original, *args):
    if len(_runs) < (order("break off") or 0):
        _runs.append(None)
        raise JobError("The power failed.")
    return original(*args)


@around(protocol, "send_decoding")
def peek(original, *args):
    if order("peek"):
        raise JobError("The operator dislikes these counts.")
    return original(*args)


if __name__ == "__main__":
    main()
