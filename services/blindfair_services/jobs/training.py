"""Training: its plan and cost, and each party's side. Only the modeler gets the model."""

from dataclasses import dataclass

from blindfair.documents.terms import Grouping, Policy, Terms
from blindfair.encoding import MAX_TERMS, fit_encoding
from blindfair.errors import CheckFailedError, InputError, RefusedError
from blindfair.v1.job_pb2 import JobResult, TrainSpec
from blindfair.v1.operator_pb2 import StartJobRequest
from blindfair.v1.peer_pb2 import Shape
from blindfair_services.daemon.database import Database
from blindfair_services.jobs import matching
from blindfair_services.jobs.attempt import Attempt, receive
from blindfair_services.jobs.kind import JobKind, require_purpose
from blindfair_services.jobs.side import Side
from blindfair_services.protocols import sealed, targeted
from blindfair_services.store import tables
from blindfair_services.store.cohorts import Cohorts
from blindfair_services.store.ledger import Cost
from blindfair_services.store.outbox import Outbox
from blindfair_services.store.shares import Shares

KIND = JobKind(
    "train",
    started_by="modeler",
    discloses=frozenset(),
    released=lambda result: "a model, to the modeler",
)
TRAINING_BUDGET = 0.2
MIN_BUDGET = 0.001
MIN_TRAINING_PEOPLE = 20
_SAMPLE_ROWS = 1 << 14  # an encoding is fitted to at least so many rows,
_SAMPLE_CELLS = 1 << 21  # and to more while they are cheap


@dataclass(frozen=True)
class Plan:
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


def plan_job(terms: Terms, spec: TrainSpec) -> Plan:
    require_purpose(terms, "training")
    budget = spec.budget if spec.HasField("budget") else TRAINING_BUDGET
    if not MIN_BUDGET <= budget <= 1:
        raise InputError(f"The budget is a share of the cohort's, from {MIN_BUDGET} to 1.")
    method = _policy(terms, spec) if spec.method in ("", "targeted") else _sealed(terms, spec)
    groupings = terms.groupings(terms.policy.groupings)
    if isinstance(method, sealed.Plan):
        sealed.check_groupings(groupings)
    return Plan(groupings, method, budget * terms.privacy.rho, Cost("train", budget, spec.exact))


@dataclass(frozen=True)
class ModelerTraining(Side):
    kind = KIND
    database: Database
    cohorts: Cohorts
    shares: Shares

    def admit(self, request: StartJobRequest) -> None:
        plan_job(self.cohorts.for_job(request.spec.cohort).terms, request.spec.train)

    def play(self, attempt: Attempt) -> None:
        spec = attempt.spec.train
        cohort = self.cohorts.for_job(attempt.spec.cohort)
        plan = plan_job(cohort.terms, spec)
        attempt.greet(cohort, plan.cost)
        with tables.opened(self.database, cohort, spec.table or "training", "training") as table:
            own = self.shares.load(cohort, "training")
            match = matching.lead(attempt.channel, table.subjects, own)
            places = match.places[: len(match.records)]
            plan.check_size(len(places))
            labels = table.labels(places)
            if labels.all() or not labels.any():
                raise InputError("Everyone who takes part has the same label. Check the table.")
            sample = places[: max(_SAMPLE_ROWS, _SAMPLE_CELLS // len(table.columns))]
            encoding = fit_encoding(table.features(sample))
            levels = table.levels(places, encoding, strict=True)
        shape = Shape(terms=len(encoding.terms)).SerializeToString()
        attempt.channel.send("shape", shape)

        run = attempt.reserve(cohort, plan.cost, match.digest + shape)
        inputs = (run, match.records.bits, plan.groupings, encoding, levels, labels)
        result = JobResult(people=len(places), unmatched=table.rows - len(places))
        if isinstance(plan.method, Policy):
            model, frontier = targeted.modeler(*inputs, plan.method, plan.rho)
            result.frontier_json = frontier.to_json()
        else:
            model = sealed.modeler(*inputs, plan.method, plan.sealed_rho)

        result.model_json = model.to_json()
        attempt.commit(result)


@dataclass(frozen=True)
class RegulatorTraining(Side):
    kind = KIND
    cohorts: Cohorts
    shares: Shares
    outbox: Outbox

    def play(self, attempt: Attempt) -> None:
        cohort = self.cohorts.for_job(attempt.spec.cohort)
        plan = plan_job(cohort.terms, attempt.spec.train)
        self.outbox.deliver()
        attempt.greet(cohort, plan.cost)
        match = matching.follow(attempt.channel, self.shares.load(cohort, "training"))
        shape, people = receive(attempt.channel, "shape", Shape), len(match.records)
        if not 1 <= shape.terms <= MAX_TERMS:
            raise CheckFailedError("message")
        plan.check_size(people)

        run = attempt.reserve(cohort, plan.cost, match.digest + shape.SerializeToString())
        bits, groupings = match.records.bits, plan.groupings
        if isinstance(plan.method, Policy):
            targeted.regulator(run, bits, groupings, shape.terms, plan.rho)
        else:
            sealed.regulator(run, bits, groupings, shape.terms, plan.method, plan.sealed_rho)

        attempt.await_result()
        attempt.finish(JobResult(people=people))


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
