"""A daemon that can also cheat in training, or do without one of its defences. For tests only."""

import json
import sys
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[2]))

from blindfair.errors import JobError
from blindfair.v1.peer_pb2 import Shape
from blindfair_services.cli import main
from blindfair_services.engine import equality, ring
from blindfair_services.engine.arithmetic import to_bits
from blindfair_services.engine.channel import Channel
from blindfair_services.engine.circuits.shares import ModelerShares
from blindfair_services.engine.products import product
from blindfair_services.jobs.attempt import Attempt
from blindfair_services.training import job, noise, signed_sums, targeted
from tests.system.altered_daemon import ORDERS, around, order

WIDE_BITS = 10


def keep(loot):
    with ORDERS.with_suffix(".loot").open("a") as file:
        print(json.dumps(loot.tolist()), file=file)


@around(noise, "sample")
def sample(original, variance, shape):
    bias = order("constant noise")
    drawn = original(variance, shape) if bias is None else np.full(shape, bias, np.int64)
    if order("remember noise"):
        keep(drawn)
    return drawn


# What a modeler can do.


@around(Channel, "send")
def send(original, channel, label, message):
    if label == "shape" and order("shape"):
        message = Shape(**order("shape")).SerializeToString()
    return original(channel, label, message)


@around(Attempt, "reserve")
def reserve(original, attempt, cohort, bill, agreed):
    if order("shape"):  # the run id covers the shape
        agreed = Shape(**order("shape")).SerializeToString()
    return original(attempt, cohort, bill, agreed)


@around(targeted, "columns_for")
def columns_for(original, *args):
    return (len(order("single out")), 1) if order("single out") else original(*args)


@around(targeted, "modeler")
def spy(original, run, shares, layout, *args):
    """Each column is about one person. It keeps the first sum as opened, and stops."""
    if not (victims := order("single out")):
        return original(run, shares, layout, *args)
    if order("flip answers"):
        shares = ModelerShares(shares.bits ^ np.array([1, 0], np.uint8), shares.keys)
    summer = signed_sums.SumEvaluator(run, shares, layout)
    entries = np.arange(layout.people)[:, None] == victims
    if size := order("entry"):
        wires = summer._evaluator.evaluator_input(to_bits(size * entries.T, WIDE_BITS))
        share = product(summer._evaluator, wires, layout.groups, layout.width).T
        share += (size * summer._members[victims].T).astype(np.uint64)
        share = np.vstack([share[:1], share])
    else:
        share = summer.sums(entries, lambda _: None)
    keep(ring.open_shares(run.channel, share, layout.width)[1:])
    raise JobError("The spy has what it came for.")


# The defences, each of which can be taken out.


@around(signed_sums.SumGarbler, "sums")
def sums(original, summer, progress):
    if not order("wide entries"):
        return original(summer, progress)
    layout = summer._layout
    columns = next(summer._columns)
    wires = summer._garbler.evaluator_input(np.empty((WIDE_BITS, columns, layout.people)))
    share = product(summer._garbler, wires, summer._members, layout.width).T
    return signed_sums._noisy_table(share, np.zeros(columns, np.uint64), layout)


@around(signed_sums.SumLayout, "variance")
def variance(original, layout, columns):
    return original(layout, 1 if order("noise for one cell") else columns)


@around(equality, "prove")
@around(equality, "verify")
def compare(original, run, check, value):
    return original(run, check, b"" if order("no share check") else value)


@around(job, "check_shape")
def check_shape(original, *args):
    return None if order("any shape") else original(*args)


main()
