"""The modeler's signed record of a search for a less discriminatory model."""

import hashlib
from typing import Annotated, Literal, Self

from pydantic import AwareDatetime, Field, model_validator

from blindfair.documents.loaded_columns import LoadedColumns
from blindfair.documents.signing import Document, SignedDocument
from blindfair.encoding.profile import Proportion
from blindfair.record import Name, Record

Percent = Annotated[float, Field(ge=0, le=100)]
FamilyName = Literal["scorecard", "trees", "linear"]
# Why a candidate was not chosen. docs/reference/targeted-training.md says what each means.
Reason = Literal[
    "not-measured",
    "no-better-than-constant",
    "low-chance",
    "thin-margin",
    "no-fairer",
    "less-accurate",
    "further-from-rule",
    "less-likely",
    "little-gain",
]

# The chance to pass that a margin needs. Less is asked of the unconstrained model: it was not
# picked from many, and any other costs accuracy.
SAFE_CHANCE, SAFE_CHANCE_UNCONSTRAINED = 0.96, 0.9


class Figures(Record):
    """A model's measures.

    The first five are on the validation table, or else on the rows kept out of the fit.
    """

    accuracy: Proportion | None = None
    accuracy_error: Proportion | None = None  # one standard error
    auc: Proportion | None = None
    bad_rate: Proportion | None = None  # unfavourable labels among the people whom it accepts
    bad_rate_error: Proportion | None = None
    acceptance: Proportion  # of everyone who took part
    ratio: Percent  # the estimated p%, in the grouping where it is lowest
    ratio_low: Percent  # the range of p% to expect on as many fresh people, noise included
    ratio_high: Percent
    true_positive_ratio: Percent | None = None  # estimated only if a rule needs it
    false_positive_ratio: Percent | None = None
    pass_chance: Proportion | None = None  # in one certification on as many fresh people


class Candidate(Figures):
    """One model that the search tried. Before version 3, the last three fields were absent."""

    accuracy: Proportion
    accuracy_error: Proportion
    training_accuracy: Proportion | None = None  # on everyone who took part; the choice rests on it
    has_margin: bool | None = None  # over the rules, among the groups that could be measured
    passed_over: Reason | None = None


class ModelInUse(Figures):
    """An existing model, for comparison.

    It may have been fitted to the training table, so its accuracy needs a validation table.
    """

    name: Name


class ProxyFeature(Record):
    """A feature that nearly gives an attribute away."""

    column: Name
    attribute: Name


class ValidationTable(Record):
    name: Name
    rows: int = Field(ge=1)  # that were measured


class Frontier(SignedDocument):
    """The models that a training tried, from the unconstrained one to the fairest.

    Version 1 was not signed.
    """

    format: Literal["blindfair.frontier"] = "blindfair.frontier"
    version: Literal[1, 2, 3] = 3
    cohort: str | None = None
    job: str | None = None
    created: AwareDatetime | None = None
    rule: Percent
    equal_opportunity: Percent = 0
    equalised_odds: Percent = 0
    family: FamilyName = "linear"
    approval_rate: Proportion | None = None
    monotone: dict[Name, Literal[1, -1]] = Field(default_factory=dict)
    stand_ins: tuple[ProxyFeature, ...] = ()
    withheld: list[Name] = Field(default_factory=list)  # the proxy features that no candidate reads
    kept: tuple[Name, ...] = ()  # features that the modeler asked to use, proxies or not
    people: int = Field(ge=1)
    rho: float = Field(gt=0)  # the zero-concentrated privacy that the training spent
    groupings: tuple[str, ...]
    chosen: int = Field(ge=0)
    met: bool  # whether the chosen candidate meets the rules with a margin for noise and sampling
    warnings: tuple[str, ...] = ()
    candidates: tuple[Candidate, ...] = Field(min_length=1)
    in_use: tuple[ModelInUse, ...] = ()
    validation: ValidationTable | None = None
    # None, from here on, means that it was not recorded.
    modeler: Name | None = None
    model_sha256: Annotated[str, Field(pattern="^[0-9a-f]{64}$")] | None = None
    tried: int | None = Field(default=None, ge=1)  # candidates, listed or not
    groups_measured: bool | None = None  # whether noise left two groups to compare
    used: tuple[str, ...] | None = None  # the columns that the chosen model reads
    unused: tuple[str, ...] | None = None  # the loaded table's others, but for `withheld`
    loaded: LoadedColumns | None = None

    @model_validator(mode="after")
    def _chosen_exists(self) -> Self:
        if self.chosen >= len(self.candidates):
            raise ValueError("chosen must be the position of a candidate")
        return self

    @property
    def choice(self) -> Candidate:
        return self.candidates[self.chosen]


def file_sha256(model: Document) -> str:
    """The SHA-256 of the file that `model.save` writes.

    Only someone who has the whole model can compute it.
    """
    return hashlib.sha256(model.to_json().encode()).hexdigest()
