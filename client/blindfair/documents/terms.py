"""A cohort's terms: what people are asked, what for, and the limits that both daemons enforce."""

import hashlib
import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from fractions import Fraction
from typing import Annotated, Literal, Self

from pydantic import AwareDatetime, Field, StringConstraints, model_validator

from blindfair import cells
from blindfair.errors import InputError
from blindfair.record import Name, Record, now

MAX_ATTRIBUTES = 8
MAX_CATEGORIES = 255
MAX_GROUPS = 512
UNDISCLOSED = "undisclosed"

Purpose = Literal["training", "certification", "audit"]
PURPOSES: tuple[Purpose, ...] = ("training", "certification", "audit")
_EXACT_RISKS = {
    "training": "Models may be trained without noise, so a modeler that sets out to can learn "
    "the answers of anyone who agrees to training.",
    "audit": "One audit may be computed without noise, and its counts can reveal a person's "
    "answers, above all in a small group.",
}


def purpose_mask(purposes: Iterable[Purpose]) -> int:
    return sum(1 << PURPOSES.index(purpose) for purpose in set(purposes))


def purposes_in(mask: int) -> tuple[Purpose, ...]:
    return tuple(purpose for place, purpose in enumerate(PURPOSES) if mask >> place & 1)


class Attribute(Record):
    name: Name
    categories: tuple[Name, ...] = Field(min_length=2, max_length=MAX_CATEGORIES)

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        names = {cells.key(category) for category in self.categories}
        if len(names) < len(self.categories) or names & {UNDISCLOSED, ""}:
            raise ValueError(f"categories must differ, and none may be blank or '{UNDISCLOSED}'")
        return self

    @property
    def bits(self) -> int:
        """An answer is 1 + its category's position. Every other value means undisclosed."""
        return len(self.categories).bit_length()


@dataclass(frozen=True)
class Grouping:
    """One attribute, or an intersection of several. It puts a person in at most one group."""

    attributes: tuple[Attribute, ...]
    offsets: tuple[int, ...]  # of each attribute's lowest bit among a person's answer bits

    @property
    def name(self) -> str:
        return " × ".join(attribute.name for attribute in self.attributes)

    @property
    def groups(self) -> list[tuple[str, ...]]:
        """In the order that every protocol uses: the last attribute varies fastest."""
        return list(itertools.product(*(attribute.categories for attribute in self.attributes)))

    @property
    def size(self) -> int:
        return math.prod(len(attribute.categories) for attribute in self.attributes)


class Policy(Record):
    """What a model must meet to be certified."""

    rule: float = Field(default=80, ge=0, le=100, description="p of the p%-rule")
    groupings: tuple[tuple[Name, ...], ...] = ()  # none given: each attribute by itself
    min_group: int = Field(default=30, ge=1, le=10**7)
    min_accepted: int = Field(default=10, ge=1, le=10**7)
    covariance: float | None = Field(default=None, ge=0, le=10**6)
    valid_days: int = Field(default=365, ge=1, le=3650)

    @model_validator(mode="after")
    def _tests_something(self) -> Self:
        if round(self.rule, 2) != self.rule:
            raise ValueError("give the rule with at most two decimals")
        if 0 < self.rule < 1:
            raise ValueError("the rule is a percentage: write 80 for four-fifths")
        if self.rule == 0 and self.covariance is None:
            raise ValueError("a rule of 0 tests nothing unless a covariance bound is set")
        return self

    @property
    def ratio(self) -> Fraction:
        return Fraction(round(self.rule * 100), 10_000)


class Privacy(Record):
    """The (ε, δ) that all of a cohort's trainings and audits may spend together."""

    epsilon: float = Field(default=3, ge=0.01, le=100)
    delta: float = Field(default=1e-6, ge=1e-30, le=1e-3)
    exact: bool = False  # also allows noiseless sealed training and one exact audit

    @property
    def rho(self) -> float:
        """The zero-concentrated budget that implies (ε, δ).

        From Canonne, Kamath and Steinke (2020), Corollary 13. Any order α gives a valid bound.
        A millionth is held back, for the ledger's rounding.
        """
        orders = (1 + 1.02**step / 100 for step in range(800))
        return (1 - 1e-6) * max(
            (self.epsilon + math.log(self.delta * a) / (a - 1) - math.log1p(-1 / a)) / a
            for a in orders
        )


class Terms(Record):
    """What the regulator proposes. Terms never change once the modeler has countersigned."""

    name: Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$")]
    attributes: tuple[Attribute, ...] = Field(min_length=1, max_length=MAX_ATTRIBUTES)
    notice: str = Field(min_length=1, max_length=20_000)
    # The regulator names the kinds of decision, or a modeler could hold two certificates for one.
    decisions: tuple[Name, ...] = Field(default=("application",), min_length=1, max_length=32)
    purposes: tuple[Purpose, ...] = Field(default=PURPOSES, min_length=1, max_length=3)
    expires: AwareDatetime = Field(
        default_factory=lambda: now().replace(microsecond=0) + timedelta(days=365)
    )
    privacy: Privacy = Field(default_factory=Privacy)
    policy: Policy = Field(default_factory=Policy)
    max_attempts: int = Field(default=5, ge=1, le=1000)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if len({cells.key(attribute.name) for attribute in self.attributes}) < len(self.attributes):
            raise ValueError("attributes need different names")
        self.groupings()
        self.groupings(self.policy.groupings)
        return self

    @property
    def answer_bits(self) -> int:
        """A person's answers are one bit string: attribute by attribute, lowest bit first."""
        return sum(attribute.bits for attribute in self.attributes)

    @property
    def full_notice(self) -> str:
        """What a client shows: the regulator's text, then what the terms themselves imply."""
        if self.privacy.exact:
            risks = [_EXACT_RISKS[purpose] for purpose in self.purposes if purpose in _EXACT_RISKS]
            privacy = " ".join(["This cohort is EXACT.", *risks])
        else:
            privacy = (
                "Trained models and audits carry noise that hides any one person's answers "
                f"(ε = {self.privacy.epsilon:g}, δ = {self.privacy.delta:g})."
            )
        return (
            f"{self.notice}\n\nPurposes: {', '.join(self.purposes)}. {privacy} "
            f"Up to {self.max_attempts} certification verdicts are exact. "
            f"Answers are erased on {self.expires:%Y-%m-%d}, or when you withdraw."
        )

    @property
    def notice_version(self) -> str:
        return hashlib.sha256(self.notice.encode()).hexdigest()[:16]

    def groupings(self, names: Iterable[Sequence[str]] = ()) -> tuple[Grouping, ...]:
        """The named attributes and intersections; with none named, each attribute by itself."""
        known = [cells.key(attribute.name) for attribute in self.attributes]
        starts = [0, *itertools.accumulate(attribute.bits for attribute in self.attributes)]
        found: dict[frozenset[int], Grouping] = {}
        for parts in list(names) or [[name] for name in known]:
            if not parts or any(cells.key(part) not in known for part in parts):
                choices = ", ".join(attribute.name for attribute in self.attributes)
                raise InputError(f"'{'+'.join(parts)}' is not an attribute. Choose from {choices}.")
            places = list(dict.fromkeys(known.index(cells.key(part)) for part in parts))
            found[frozenset(places)] = Grouping(
                tuple(self.attributes[place] for place in places),
                tuple(starts[place] for place in places),
            )
        if sum(grouping.size for grouping in found.values()) > MAX_GROUPS:
            raise InputError(f"A job takes at most {MAX_GROUPS} groups. Name fewer intersections.")
        return tuple(found.values())
