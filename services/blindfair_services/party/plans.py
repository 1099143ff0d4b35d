"""From a job's spec to what it will compute and cost. Each daemon does this for itself."""

from dataclasses import dataclass
from typing import ClassVar

from blindfair import cells
from blindfair.audit import AuditPlan, ResolvedPlan
from blindfair.cohort import Grouping, Policy, Purpose, Terms
from blindfair.encoding import Encoding
from blindfair.errors import InputError, RefusedError
from blindfair.v1.job_pb2 import AuditSpec, CertifySpec, TrainSpec
from blindfair_services.party.ledger import Cost
from blindfair_services.protocols import sealed, targeted
from blindfair_services.protocols.certification import Statement

TRAINING_BUDGET = 0.2
MIN_BUDGET = 0.001
MIN_TRAINING_PEOPLE = 20


@dataclass(frozen=True)
class Training:
    groupings: tuple[Grouping, ...]
    method: Policy | sealed.Plan  # a policy to meet, or one of the paper's optimisers
    rho: float
    cost: Cost

    @property
    def sealed_rho(self) -> float | None:
        return None if self.cost.exact else self.rho

    def check_size(self, people: int) -> None:
        if people < MIN_TRAINING_PEOPLE:
            raise InputError(
                f"Only {people} rows of the table match a submission that allows training. "
                f"Collect at least {MIN_TRAINING_PEOPLE}. Nothing was spent."
            )
        if isinstance(self.method, Policy):
            targeted.check_size(people, self.groupings, self.rho)


@dataclass(frozen=True)
class Certification:
    terms: Terms
    decision: str
    encoding: Encoding
    commitments: tuple[bytes, ...]
    scale: float | None
    cost: ClassVar[Cost] = Cost("certify")

    def statement(self, people: int, missing: int) -> Statement:
        policy = self.terms.policy
        groupings = self.terms.groupings(policy.groupings)
        return Statement(
            self.encoding, self.commitments, groupings, policy, people, missing, self.scale
        )


@dataclass(frozen=True)
class Audit:
    plan: AuditPlan
    resolved: ResolvedPlan
    cost: Cost


def training(terms: Terms, spec: TrainSpec) -> Training:
    _require(terms, "training")
    budget = spec.budget if spec.HasField("budget") else TRAINING_BUDGET
    if not MIN_BUDGET <= budget <= 1:
        raise InputError(f"The budget is a share of the cohort's, from {MIN_BUDGET} to 1.")
    method = _policy(terms, spec) if spec.method in ("", "targeted") else _sealed(terms, spec)
    groupings = terms.groupings(terms.policy.groupings)
    if isinstance(method, sealed.Plan):
        sealed.check_groupings(groupings)
    return Training(
        groupings, method, budget * terms.privacy.rho, Cost("train", budget, spec.exact)
    )


def certification(terms: Terms, spec: CertifySpec) -> Certification:
    _require(terms, "certification")
    kinds = [kind for kind in terms.decisions if cells.key(spec.decision) in ("", cells.key(kind))]
    if len(kinds) != 1:
        raise InputError(
            f"Name the kind of decision, one of {cells.listed(list(terms.decisions))}."
        )
    encoding = Encoding.from_json(spec.encoding_json)
    attributes = {cells.key(attribute.name) for attribute in terms.attributes}
    for column in encoding.columns:
        if cells.key(column.name) in attributes:
            raise InputError(f"The model reads the attribute {column.name!r}. Train it without.")
    scale = spec.scale if spec.HasField("scale") else None
    plan = Certification(terms, kinds[0], encoding, tuple(spec.commitments), scale)
    plan.statement(0, 0)  # so that a malformed one is refused before anything is spent
    return plan


def audit(terms: Terms, spec: AuditSpec) -> Audit:
    plan = AuditPlan.from_json(spec.plan_json or "{}")
    return Audit(plan, plan.resolve(terms), Cost("audit", plan.budget, plan.exact))


def _require(terms: Terms, purpose: Purpose) -> None:
    if purpose not in terms.purposes:
        raise RefusedError(f"Cohort {terms.name} is not for {purpose}. Use one that is.")


def _policy(terms: Terms, spec: TrainSpec) -> Policy:
    if spec.exact or any(map(spec.HasField, ("constraint", "steps", "batch"))):  # type: ignore[arg-type]
        raise InputError(
            "Targeted training takes a rule and is always noisy. For a constraint, steps, a batch "
            f"or no noise, choose one of the methods {', '.join(sealed.METHODS)}."
        )
    rule = spec.rule if spec.HasField("rule") else terms.policy.rule
    if not rule:
        raise InputError("Targeted training needs a rule above 0, such as 80.")
    return Policy(**dict(terms.policy) | {"rule": rule})


def _sealed(terms: Terms, spec: TrainSpec) -> sealed.Plan:
    if spec.method not in sealed.METHODS:
        raise InputError(f"Choose the method from targeted, {', '.join(sealed.METHODS)}.")
    if spec.HasField("rule") or not spec.HasField("constraint"):
        raise InputError(f"The {spec.method} method takes a constraint, such as 0.01, and no rule.")
    if spec.exact and not terms.privacy.exact:
        raise RefusedError(f"The people in cohort {terms.name} were promised noise. Train with it.")
    return sealed.Plan(
        spec.method,
        spec.constraint,
        spec.steps if spec.HasField("steps") else None,
        spec.batch if spec.HasField("batch") else None,
    )
