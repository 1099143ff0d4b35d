"""The margin, drawn in the circuit from both parties' coins. `blindfair.rules.margin` says why."""

import math

from blindfair.rules.margin import CENTRE, DELTA, EPSILON
from blindfair_services.engine.arithmetic import add, number, resize
from blindfair_services.engine.circuits import joint_noise
from blindfair_services.engine.garbling import Party
from blindfair_services.engine.wires import Wires

# A draw that is off by d in total variation costs (1 + e^ε)·d of δ.
NOISE = joint_noise.laplace(EPSILON, DELTA / (1 + math.exp(EPSILON)))


def toss(party: Party) -> Wires:
    """The XOR of both parties' coins. The modeler's go in by transfer, so nobody knows it."""
    return party.shared_input(NOISE.coins(1))


def draw(coins: Wires) -> Wires:
    """A signed number for each column of coins."""
    width = NOISE.width + 1
    noise = NOISE.draw(coins)
    return add(resize(noise, width, signed=True), number(coins.party, CENTRE, width, axes=1))
