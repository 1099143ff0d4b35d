"""Noise that makes group sums differentially private in each person's answers.

Source: Canonne, Kamath and Steinke, "The Discrete Gaussian for Differential Privacy" (2020).
Noise of variance Δ²/(2ρ) on integer sums of L2 sensitivity Δ is ρ-zero-concentrated private.
OpenDP draws it in exact arithmetic, from a cryptographic generator that takes no seed.
"""

import math

import numpy as np
from numpy.typing import NDArray

# OpenDP's prelude takes seconds to import, and these submodules do not.
from opendp.domains import atom_domain, vector_domain
from opendp.measurements import make_gaussian
from opendp.metrics import l2_distance
from opendp.mod import enable_features

from blindfair.errors import InputError

MAX_VARIANCE = 2.0**110  # draws then stay far inside 64 bits, where OpenDP would saturate


def sample(variance: float, shape: int | tuple[int, ...]) -> NDArray[np.int64]:
    """Independent discrete Gaussian draws around 0."""
    if not 0 < variance <= MAX_VARIANCE:
        raise InputError("No noise can be drawn for this privacy budget. Choose a usual one.")
    enable_features("contrib")
    add_noise = make_gaussian(
        vector_domain(atom_domain(T="i64")),  # T=int would saturate at 32 bits
        l2_distance(T="f64"),
        scale=math.nextafter(math.sqrt(variance), math.inf),
    )
    zeros = np.zeros(shape, np.int64)
    return np.array(add_noise(zeros.ravel().tolist()), np.int64).reshape(zeros.shape)
