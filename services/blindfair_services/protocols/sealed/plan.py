"""What both parties agree on before sealed training. Nothing here depends on anyone's data."""

from dataclasses import dataclass
from typing import Literal, get_args

from blindfair.errors import InputError

Method = Literal["lagrangian", "projected", "barrier"]
METHODS: tuple[Method, ...] = get_args(Method)
MAX_CONSTRAINT = 100
MAX_STEPS = 100_000
MAX_BATCH = 16_384


@dataclass(frozen=True)
class Plan:
    method: Method
    constraint: float  # c in |Aθ| ≤ c, with A = (Z − Z̄)ᵀX / n and θ in logits
    steps: int | None = None
    batch: int | None = None  # rows a step; a smaller cohort gives all of its rows

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise InputError(f"Sealed training has no such method. Choose {', '.join(METHODS)}.")
        if not (
            isinstance(self.constraint, int | float) and 0 <= self.constraint <= MAX_CONSTRAINT
        ):
            raise InputError(
                f"The constraint must be a number from 0 to {MAX_CONSTRAINT}, such as 0.01."
            )
        for name, count, limit in (
            ("steps", self.steps, MAX_STEPS),
            ("batch", self.batch, MAX_BATCH),
        ):
            if count is not None and not (type(count) is int and 1 <= count <= limit):
                raise InputError(
                    f"Set {name} to a whole number from 1 to {limit}, or leave it out."
                )
