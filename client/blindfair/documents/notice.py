"""What people are told before they answer: the regulator's text, then what the terms imply."""

import re
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, Self

from blindfair.documents import languages
from blindfair.record import Record

Purpose = Literal["training", "certification", "audit"]
Topic = Literal[
    Purpose,
    "choice",
    "privacy",
    "records",
    "page",
    "hand-off",
    "erasure",
    "basis",
    "contact",
    "translation",
]

# Past this total, the noise promises too little, and the notice warns as an exact cohort's does.
LARGE_EPSILON = 10
_STARTING = re.compile(r"(?:^|(?<=\. ))\{(regulator|modeler)\}")


@dataclass(frozen=True)
class Exposure:
    """All in a cohort's terms that bears on what becomes of a person's answers."""

    purposes: tuple[Purpose, ...]
    exact: bool
    exact_verdicts: bool
    epsilon: float  # of a person's trainings and audits together, as are the next two
    delta: float
    rho: float
    attempts: int
    verdict_epsilon: float
    page_host: str | None  # if it is not the regulator
    contact: str | None
    lawful_basis: str | None
    hand_off: bool
    expires: datetime
    retention_days: int | None
    monitoring_budget: float  # the fraction of ρ that is set aside; 0 if nothing is monitored

    def is_exact(self, purpose: Purpose) -> bool:
        """Whether results for this purpose may go without noise."""
        return self.exact_verdicts if purpose == "certification" else self.exact

    @property
    def total_epsilon(self) -> float:
        """The ε of all the results that carry noise, added up."""
        noisy = {purpose for purpose in self.purposes if not self.is_exact(purpose)}
        verdicts = self.attempts * self.verdict_epsilon if "certification" in noisy else 0
        return verdicts + (self.epsilon if noisy - {"certification"} else 0)

    @property
    def has_large_budget(self) -> bool:
        return self.total_epsilon > LARGE_EPSILON


class Fact(Record):
    topic: Topic
    text: str  # whole sentences, with no technical term
    warning: bool = False  # whether it tells of a way in which an answer can be learnt
    brief: bool = False  # whether it belongs on a first screen, as every warning does


class Explanation(Record):
    """What the terms imply for a person."""

    facts: tuple[Fact, ...]
    technical: tuple[str, ...]  # for the reader who asks for more


class Notice(Explanation):
    text: str  # the regulator's own words, which come first

    def naming(self, regulator: str, modeler: str) -> Self:
        """With the parties' names, which the signed sentences leave open."""
        names = {"regulator": regulator, "modeler": modeler}
        # A role, such as "the modeler", may start a sentence. A name stays as it is written.
        starting = {key: re.sub("^the ", "The ", name) for key, name in names.items()}

        def named(text: str) -> str:
            text = _STARTING.sub(lambda found: starting[found[1]], text)
            return languages.fill(text, names)

        facts = tuple(one.model_copy(update={"text": named(one.text)}) for one in self.facts)
        technical = tuple(map(named, self.technical))
        return self.model_copy(update={"facts": facts, "technical": technical})

    def __str__(self) -> str:
        parts = [self.text, "\n".join(fact.text for fact in self.facts), "\n".join(self.technical)]
        return "\n\n".join(part for part in parts if part)
