"""What both parties agree on before sealed training. Nothing here depends on a feature or label."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self, get_args

from blindfair.documents.terms import Grouping
from blindfair.errors import InputError
from blindfair_services.training.signed_sums import SumLayout

SealedMethod = Literal["lagrangian", "projected", "barrier"]
METHODS: tuple[SealedMethod, ...] = get_args(SealedMethod)
MAX_CONSTRAINT = 1_000_000
MAX_STEPS = 100_000
MAX_BATCH = 65_536
MAX_ROWS_STEPPED = 2**27  # at 50 terms, about what fits the two hours that a job may compute
MAX_CONSTRAINTS = 64
FINEST = 5e-5  # integer weights are too coarse to promise a tighter bound than this
LOOSEST = 8  # a larger bound would need logits with a spread of more than 16
_FEWEST_UPDATES, _LONGEST_STRIDE = 32, 16
# Work is counted in products of a row and a term, which take about 50 bytes and 0.3 µs each.
_MAX_WORK = 64 * MAX_ROWS_STEPPED
_ROUND_TRIPS_WORK = 1 << 14  # the time of a step's round trips, or of a round's
_MAX_CLEAR_WORK = 1 << 39  # people times terms squared: the regulator waits for the modeler's fit
_SMALL = 2048  # people; in a larger cohort a batch is too small a part to bear momentum
_TINY = 768  # each decision counts for so much that the jitter of momentum would show


@dataclass(frozen=True)
class SealedPlan:
    method: SealedMethod
    constraint: float  # c in |Aθ| ≤ c, with A = (Z − Z̄)ᵀX / n and θ in logits
    steps: int | None = None
    batch: int | None = None  # rows a step; a smaller cohort gives all of its rows

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise InputError(f"Sealed training has no such method. Choose {', '.join(METHODS)}.")
        bound = self.constraint
        if not (isinstance(bound, int | float) and 0 <= bound <= MAX_CONSTRAINT):
            raise InputError(
                f"The constraint must be a number from 0 to {MAX_CONSTRAINT:,}, such as 0.01."
            )
        for name, count, top in ("steps", self.steps, MAX_STEPS), ("batch", self.batch, MAX_BATCH):
            if count is not None and not (type(count) is int and 1 <= count <= top):
                raise InputError(f"Set {name} to a whole number from 1 to {top:,}, or omit it.")
        if (self.steps or 1) * (self.batch or 1) > MAX_ROWS_STEPPED:
            raise InputError(
                f"Steps times batch may be at most {MAX_ROWS_STEPPED:,}, or the job would run out "
                "of time with its budget spent. Lower one of them."
            )


def constrained_groups(grouping: Grouping) -> int:
    """How many rows of A a grouping has. Of two groups, one's row is minus the other's."""
    return 1 if grouping.size == 2 else grouping.size


def rounds_for(constraints: int) -> int:
    """The rounds of one `pull`. More constraints interact more, and so settle more slowly."""
    return 2 + math.isqrt(3 * constraints)


def check_groupings(groupings: Sequence[Grouping]) -> None:
    """Call this before any budget is spent."""
    if not 1 <= sum(map(constrained_groups, groupings)) <= MAX_CONSTRAINTS:
        raise InputError(
            f"Sealed training takes from 1 to {MAX_CONSTRAINTS} groups. "
            "Name fewer attributes or intersections, or train for a rule."
        )


@dataclass(frozen=True)
class Schedule:
    """A plan with every default filled in, for a cohort of a given shape."""

    method: SealedMethod
    people: int
    terms: int
    steps: int
    batch: int
    stride: int  # steps for each update of the multipliers; a power of two
    sigmoid_bits: int
    momentum: float  # the part of the last move that a step repeats; a short binary fraction
    rate: float  # the step size, where 1 is Newton's
    limit: float  # the integer model's |Aθ| is at most this
    aim: float  # the optimiser's bound: a little inside, to leave room for rounding
    softness: float  # ε: a constraint's penalty is its squared excess over 2ε

    @classmethod
    def of(cls, plan: SealedPlan, people: int, terms: int) -> Self:
        if people < 1:
            raise InputError("Training needs at least one person. Collect answers first.")
        batch = min(plan.batch or max(1024, 8 * terms), people)
        # In a small cohort, rare categories leave the loss nearly flat in some directions. Crossing
        # those takes more steps, and momentum, which only a large batch can bear.
        coasting = _TINY < people <= _SMALL and batch >= min(people, 1024)
        usual = max(min(163_840 // people, 40), -(-10_240 // max(batch, 160)))
        steps = plan.steps or (min(usual, 20) if coasting else usual)
        # Updating the multipliers costs more than a small batch, and would follow its noise.
        stride = 1
        if plan.method == "lagrangian":
            most = min(min(people, 1024) // batch, steps // _FEWEST_UPDATES, _LONGEST_STRIDE)
            stride = 1 << max(most.bit_length() - 1, 0)
        bound = min(plan.constraint, LOOSEST)
        return cls(
            plan.method,
            people,
            terms,
            steps,
            batch,
            stride,
            sigmoid_bits=5 if people <= _TINY else 4 if people <= _SMALL else 3,
            momentum=11 / 16 if coasting else 0,
            rate=0.8 / (1 + 4 * terms * (1 / (stride * batch) - 1 / people)) / stride,
            limit=max(bound, FINEST),
            aim=max(0.999 * bound - 1e-5, 0),
            softness=2.0 ** min(round(math.log2(max(bound, 2**-13))), -3),
        )


def check_work(plan: SealedPlan, layout: SumLayout, terms: int) -> None:
    """Call this before any budget is spent."""
    schedule = Schedule.of(plan, layout.people, terms)
    if layout.people * terms**2 > _MAX_CLEAR_WORK:
        raise InputError(
            f"With {terms:,} terms and {layout.people:,} people, the modeler's own fit would run "
            "out of time. Use fewer of either, or train for a rule. Nothing was spent."
        )
    constraints = sum(map(constrained_groups, layout.groupings))
    rounds = 1 if plan.method == "lagrangian" else rounds_for(constraints)
    reading = 3 * layout.groups * sum(layout.columns) * terms
    step = (schedule.batch + terms) * terms + _ROUND_TRIPS_WORK
    pull = 8 * layout.groups * terms + rounds * (16 * constraints**2 + _ROUND_TRIPS_WORK)
    if reading + schedule.steps * (step + pull / schedule.stride) > _MAX_WORK:
        raise InputError(
            f"With {terms:,} terms and {layout.groups} groups, {schedule.steps:,} steps would run "
            "out of time. Use fewer features, groups, steps or rows a step. Nothing was spent."
        )
