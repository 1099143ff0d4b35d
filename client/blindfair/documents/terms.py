"""A cohort's terms: what people are asked, what for, and the limits that both daemons enforce."""

import hashlib
import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Annotated, Any, Self

from pydantic import AwareDatetime, Field, StringConstraints, model_validator

from blindfair import cells
from blindfair.documents import earlier_notice, languages
from blindfair.documents.explanation import explain
from blindfair.documents.hand_off import HandOff, LinksFrom
from blindfair.documents.languages import ENGLISH, Language
from blindfair.documents.monitoring_terms import MONTH_DAYS, Monitored, Monitoring, usual_monitoring
from blindfair.documents.notice import Explanation, Exposure, Notice
from blindfair.documents.notice import Purpose as Purpose
from blindfair.documents.page_host import PageHost
from blindfair.documents.questions import (
    MAX_NOTICE,
    MAX_TRANSLATIONS,
    Question,
    Text,
    Translation,
    check_wording,
)
from blindfair.errors import InputError
from blindfair.record import Name, Record, now
from blindfair.rules import Policy as Policy
from blindfair.rules import Rows, advice, margin

MAX_ATTRIBUTES = 8
MAX_CATEGORIES = 255
MAX_GROUPS = 512
MAX_TERMS_BYTES = 2 << 20
UNDISCLOSED = "undisclosed"

PURPOSES: tuple[Purpose, ...] = ("training", "certification", "audit")
_HELD_BACK = 1e-6  # of ρ, for the ledger's rounding; and of δ, for noise drawn from finite tables
_MOST_DRAWS = 2**32  # more than all the audits of one person can make


def purpose_mask(purposes: Iterable[Purpose]) -> int:
    return sum(1 << PURPOSES.index(purpose) for purpose in set(purposes))


def purposes_in(mask: int) -> tuple[Purpose, ...]:
    return tuple(purpose for place, purpose in enumerate(PURPOSES) if mask >> place & 1)


class Attribute(Record):
    """A sensitive attribute, which is one question that people are asked.

    Args:
        name: Such as "sex".
        categories: The answers to choose from. A person may always decline.
    """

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
        """The groups, in the order that every protocol uses: the last attribute varies fastest."""
        return list(itertools.product(*(attribute.categories for attribute in self.attributes)))

    @property
    def size(self) -> int:
        return math.prod(len(attribute.categories) for attribute in self.attributes)


class Privacy(Record):
    """The budget of differential privacy for all trainings and audits of one person's answers.

    Args:
        epsilon: The budget's ε. Less gives more privacy, and noisier results.
        delta: The budget's δ.
        exact: Whether verdicts have no noise. It also allows sealed training and one audit without
            noise. An exact result can reveal a person's answer.
        audit_reserve: The fraction of the budget that training must leave to audits.
        verdict_epsilon: The ε of each verdict, on top of the budget. It cannot be changed.
    """

    epsilon: float = Field(default=3, ge=0.01, le=100)
    delta: float = Field(default=1e-6, ge=1e-30, le=1e-3)
    exact: bool = False
    audit_reserve: float = Field(default=0.4, ge=0, lt=1)
    verdict_epsilon: float = Field(default=margin.EPSILON, ge=margin.EPSILON, le=margin.EPSILON)

    @property
    def rho(self) -> float:
        """The zero-concentrated budget that implies (ε, δ).

        From Canonne, Kamath and Steinke (2020), Corollary 13. Any order α gives a valid bound.
        """
        delta = (1 - _HELD_BACK) * self.delta
        orders = (1 + 1.02**step / 100 for step in range(800))
        return (1 - _HELD_BACK) * max(
            (self.epsilon + math.log(delta * a) / (a - 1) - math.log1p(-1 / a)) / a for a in orders
        )

    @property
    def draw_distance(self) -> float:
        """How far one draw of noise may be from its ideal distribution, in total variation.

        A distance d over all draws adds (1 + e^ε)·d to δ, which is then what `rho` holds back.
        """
        return _HELD_BACK * self.delta / (1 + math.exp(self.epsilon)) / _MOST_DRAWS


class Terms(Record):
    """What the regulator proposes. Terms never change once the modeler has countersigned.

    Args:
        name: The cohort's name, in letters, digits, dots, hyphens and underscores.
        attributes: What people are asked.
        notice: The regulator's own words on why they are asked.
        decisions: The kinds of decision for which models may be certified. The regulator names
            them, or a modeler could hold two certificates for one.
        purposes: Any of "training", "certification" and "audit".
        expires: When both parties erase the answers. By default it is in a year.
        retention_days: How long a person's answers are kept after their last answer. By default
            they are kept until `expires`.
        privacy: The privacy budget.
        policy: What a model must meet to be certified.
        max_attempts: In how many certifications each person's answers may be used.
        monitoring: What is audited every month. By default it is every kind of decision, if the
            cohort is for both certification and audit, and keeps answers for over a month. None
            turns that off.
        page_host: Who serves the page on which people answer, if the regulator does not. It is
            never the modeler.
        hand_off: Lets the modeler's own site send people to the page. The notice, certificates
            and reports then say that the modeler handed out the links.
        contact: Where people can ask or complain about their data, such as an email address.
        lawful_basis: The ground in law for using the answers. By default it is consent.
        questions: By attribute, the words in which it is asked, and help with them.
        language: The language of `notice`, `lawful_basis` and `questions`.
        translations: Those three in other languages.
        explanation: The rest of the notice. It is derived from the other terms, so leave it out.
        explanations: The same in other languages than English. Leave it out too.
    """

    name: Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$")]
    attributes: tuple[Attribute, ...] = Field(min_length=1, max_length=MAX_ATTRIBUTES)
    notice: str = Field(min_length=1, max_length=MAX_NOTICE)

    decisions: tuple[Name, ...] = Field(default=("application",), min_length=1, max_length=32)
    purposes: tuple[Purpose, ...] = Field(default=PURPOSES, min_length=1, max_length=3)
    expires: AwareDatetime = Field(
        default_factory=lambda: now().replace(microsecond=0) + timedelta(days=365)
    )
    retention_days: int | None = Field(default=None, ge=1, le=36_500)
    privacy: Privacy = Field(default_factory=Privacy)
    policy: Policy = Field(default_factory=Policy)
    max_attempts: int = Field(default=5, ge=1, le=1000)
    monitoring: Monitoring | None = None

    page_host: PageHost | None = None
    hand_off: HandOff | None = None
    contact: Text | None = None
    lawful_basis: Text | None = None
    questions: dict[Name, Question] = Field(default_factory=dict)
    language: Language = ENGLISH
    translations: tuple[Translation, ...] = Field(default=(), max_length=MAX_TRANSLATIONS)
    explanation: Explanation | None = None
    explanations: dict[Language, Explanation] = Field(default_factory=dict)

    def __init__(self, /, **fields: Any) -> None:
        """New terms get today's defaults and explanation. Those read from JSON keep their own."""
        super().__init__(**fields)
        if "monitoring" not in fields and {"certification", "audit"} <= set(self.purposes):
            self.__dict__["monitoring"] = usual_monitoring(self.retention_days)
        explained = explain(self.exposure, self.language, self.translations)
        self.__dict__.update(explanation=explained.pop(ENGLISH), explanations=explained)

    __init__.__pydantic_base_init__ = True  # type: ignore[attr-defined]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if len({cells.key(attribute.name) for attribute in self.attributes}) < len(self.attributes):
            raise ValueError("attributes need different names")
        if len(set(self.languages)) < len(self.languages):
            raise ValueError(f"give each language once; the terms' own is {self.language}")
        counted = {attribute.name: attribute.categories for attribute in self.attributes}
        check_wording(counted, self.questions, self.translations)
        self.groupings()
        self.groupings(self.policy.groupings)
        return self

    @model_validator(mode="after")
    def _can_be_monitored(self) -> Self:
        if self.monitoring is None:
            return self
        named = set(map(cells.key, self.monitoring.decisions or ()))
        if "audit" not in self.purposes:
            raise ValueError("monitoring needs the purpose audit")
        if not named <= set(map(cells.key, self.decisions)):
            raise ValueError("monitor only kinds of decision that the terms name")
        if not self.monitored:
            raise ValueError("name a kind of decision or an outside system to monitor")
        return self

    @property
    def monitored(self) -> tuple[Monitored, ...]:
        """The kinds of decision, and then the outside systems, that are audited every month."""
        if self.monitoring is None:
            return ()
        kinds = self.decisions if "certification" in self.purposes else ()
        if (named := self.monitoring.decisions) is not None:
            keys = set(map(cells.key, named))
            kinds = tuple(kind for kind in self.decisions if cells.key(kind) in keys)
        systems = (Monitored(name, is_system=True) for name in self.monitoring.systems)
        return tuple({one.key: one for one in (*map(Monitored, kinds), *systems)}.values())

    @property
    def period_budget(self) -> float:
        """The fraction of a person's privacy budget that monitoring one kind or system spends."""
        if self.monitoring is None:
            return 0
        return round(self.monitoring.budget * 10**9) // len(self.monitored) / 10**9

    @property
    def answer_bits(self) -> int:
        """A person's answers are one bit string: attribute by attribute, lowest bit first."""
        return sum(attribute.bits for attribute in self.attributes)

    @property
    def exact_verdicts(self) -> bool:
        """Whether verdicts have no noise.

        That also holds for stored terms whose rules cannot be tested with noise, and whose notice
        said so.
        """
        return self.privacy.exact or self.policy.needs_exact

    @property
    def links_from(self) -> LinksFrom:
        """Who hands out the links. If it is the modeler, it also chooses who is asked."""
        return "modeler" if self.hand_off else "regulator"

    @property
    def exposure(self) -> Exposure:
        privacy = self.privacy
        return Exposure(
            purposes=tuple(purpose for purpose in PURPOSES if purpose in self.purposes),
            exact=privacy.exact,
            exact_verdicts=self.exact_verdicts,
            epsilon=privacy.epsilon,
            delta=privacy.delta,
            rho=privacy.rho,
            attempts=self.max_attempts,
            verdict_epsilon=privacy.verdict_epsilon,
            page_host=self.page_host.name if self.page_host else None,
            contact=self.contact,
            lawful_basis=self.lawful_basis,
            hand_off=self.hand_off is not None,
            expires=self.expires,
            retention_days=self.retention_days,
            monitoring_budget=self.monitoring.budget if self.monitoring else 0,
        )

    @property
    def training_limit(self) -> float:
        """The fraction of the privacy budget that all trainings may spend together."""
        return 1 - self.privacy.audit_reserve if "audit" in self.purposes else 1

    @property
    def audit_reserve(self) -> float:
        """The fraction of each person's privacy budget that only audits can spend."""
        return self.privacy.audit_reserve if "training" in self.purposes else 1

    def kind_of_decision(self, name: str) -> str:
        """Internal: `name` as the terms spell it. It may be empty if there is only one kind."""
        kinds = [kind for kind in self.decisions if cells.key(name) in ("", cells.key(kind))]
        if len(kinds) != 1:
            choices = cells.listed(list(self.decisions))
            raise InputError(f"Name the kind of decision, one of {choices}.")
        return kinds[0]

    def check_new(self) -> None:
        """Internal: refuse settings that only older cohorts may have, and rules with no effect."""
        if len(self.to_json().encode()) > MAX_TERMS_BYTES:
            raise InputError(
                f"Terms may take {MAX_TERMS_BYTES >> 20} MiB, as every person loads them. "
                "Give fewer translations, or less help text."
            )
        certifies = "certification" in self.purposes
        if set(self.purposes) == {"audit"} and (
            self.policy.needs_labels or self.policy.min_disclosed
        ):
            raise InputError(
                "Rules on labels and on disclosure are for certification and training. "
                "Add that purpose, or leave them out."
            )
        kept = self.retention_days
        if self.monitoring and kept and kept < (needed := self.monitoring.wait_days + MONTH_DAYS):
            raise InputError(
                f"Answers would be erased before their month is audited. Keep them for {needed} "
                "days or more, shorten the wait, or turn monitoring off (--no-monitoring)."
            )
        for rule in self.policy.rules:
            if certifies and rule.needs_exact and not self.privacy.exact:
                raise InputError(
                    f"A verdict with noise cannot test the {rule.name}. Ask for less, or make "
                    "the cohort exact (--exact), which lets a verdict reveal a person's answer."
                )

    def check_notice(self) -> None:
        """Internal: refuse to countersign a notice that differs from what the terms imply."""
        signed, exposure = self.explanations | {ENGLISH: self.explanation}, self.exposure
        if self.explanation or self.explanations:
            is_true = signed == explain(exposure, self.language, self.translations)
            is_true &= ENGLISH not in self.explanations
        else:
            is_true = not exposure.has_large_budget
        if not is_true:
            raise InputError(
                f"The notice of cohort {self.name} does not say what its terms imply. The "
                "regulator must propose the terms again, with the same release as yours."
            )

    def size_warnings(self, rows: int, favourable: int = 0, unfavourable: int = 0) -> list[str]:
        """Internal: warnings about a certification table with these counts of rows and labels."""
        if self.exact_verdicts:
            return []
        groupings = {one.name: one.size for one in self.groupings(self.policy.groupings)}
        people: dict[Rows, int] = {
            "all": rows,
            "favourable": favourable,
            "unfavourable": unfavourable,
        }
        return advice.size_warnings(self.policy, groupings, people)

    @property
    def languages(self) -> list[str]:
        """Those in which the regulator wrote, its own first."""
        return [self.language, *(translation.language for translation in self.translations)]

    def notice_in(self, language: str) -> Notice:
        """The notice as it was signed, with {regulator} and {modeler} where the names go.

        Args:
            language: A tag such as "es". What the terms lack in it comes untranslated.

        Returns:
            The regulator's words, the facts and the technical lines.
        """
        english = self.explanation or earlier_notice.explain(self.exposure)
        explained = {ENGLISH: english} | self.explanations
        implied = explained[languages.closest(languages.check_tag(language), explained) or ENGLISH]
        text = self._translation(language).notice or self.notice
        return Notice(text=text, facts=implied.facts, technical=implied.technical)

    def questions_in(self, language: str) -> dict[str, Question]:
        """The words in which to ask. Answers always name the attributes' own categories.

        Args:
            language: A tag such as "es". What the terms lack in it comes untranslated.

        Returns:
            A question for each attribute's name.
        """
        worded = self.questions | self._translation(language).questions
        return {one.name: worded.get(one.name, Question()) for one in self.attributes}

    def _translation(self, language: str) -> Translation:
        own = Translation(language=self.language)
        written = {one.language: one for one in (own, *self.translations)}
        return written[languages.closest(languages.check_tag(language), written) or self.language]

    @property
    def plain_notice(self) -> Notice:
        """The notice untranslated, with the parties called by their roles."""
        untranslated = self.notice_in(ENGLISH).model_copy(update={"text": self.notice})
        return untranslated.naming("the regulator", "the modeler")

    @property
    def full_notice(self) -> str:
        return str(self.plain_notice)

    @property
    def notice_version(self) -> str:
        """A hash of the untranslated notice as it was signed.

        Terms without an explanation have that of the regulator's text.
        """
        signed = Notice(text=self.notice, **dict(self.explanation)) if self.explanation else None
        return hashlib.sha256(str(signed or self.notice).encode()).hexdigest()[:16]

    def groupings(self, names: Iterable[Sequence[str]] = ()) -> tuple[Grouping, ...]:
        """Internal: the named attributes and intersections, or else each attribute by itself."""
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
