"""What each party holds of people's answers, one row a person. An answer bit is z."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, repr=False)
class ModelerShares:
    bits: NDArray[np.uint8]  # (people, answer bits): the random bit m
    keys: NDArray[np.uint8]  # (people, answer bits, 16): K_m


@dataclass(frozen=True, repr=False)
class RegulatorShares:
    bits: NDArray[np.uint8]  # (people, answer bits): z ⊕ m
    keys: NDArray[np.uint8]  # (people, answer bits, 2, 16): K_0 and K_1
