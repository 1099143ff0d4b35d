"""Training: its plan and cost, and each party's side. Only the modeler gets the model."""

from dataclasses import dataclass

from blindfair.crypto.identity import name_of
from blindfair.crypto.shares import KEY
from blindfair.documents.requirements import Requirements
from blindfair.documents.terms import Grouping, Policy, Terms
from blindfair.encoding import MAX_TERMS
from blindfair.errors import CheckFailedError, InputError, RefusedError
from blindfair.model import Model
from blindfair.record import now
from blindfair.v1.job_pb2 import JobResult, JobSpec, TrainSpec
from blindfair.v1.operator_pb2 import StartJobRequest
from blindfair.v1.peer_pb2 import Shape
from blindfair_services.cohorts import matching, tables
from blindfair_services.cohorts.accounts import Cost
from blindfair_services.cohorts.outbox import Outbox
from blindfair_services.cohorts.shares import Shares
from blindfair_services.cohorts.store import Cohorts
from blindfair_services.engine.circuits.shares import ModelerShares, RegulatorShares
from blindfair_services.jobs.attempt import Attempt, receive
from blindfair_services.jobs.handler import JobHandler
from blindfair_services.jobs.kind import JobKind, Write, require_purpose
from blindfair_services.runtime.database import Database
from blindfair_services.runtime.server import Identity
from blindfair_services.training import inputs, instruments, requirements, sealed, targeted
from blindfair_services.training.search.learners import boosting
from blindfair_services.training.signed_sums import SumLayout

KIND = JobKind(
    "train",
    started_by="modeler",
    discloses=frozenset(),
    released=lambda result: "a model, to the modeler",
)
TRAINING_BUDGET = 0.2
MIN_BUDGET = 0.001
MIN_TRAINING_PEOPLE = 20
MAX_TARGETED_COLUMNS = instruments.count_for(2 * MAX_TERMS + 1)  # two a feature, and the label
_LEVEL_BITS = 16  # the most that any term has


@dataclass(frozen=True)
class TrainingPlan:
    groupings: tuple[Grouping, ...]
    optimiser: sealed.SealedPlan | None  # one of the paper's, or none for targeted training
    rho: float
    cost: Cost

    def check_size(self, people: int) -> None:
        if people < MIN_TRAINING_PEOPLE:
            raise InputError(
                f"Only {people} rows of the table match a submission that allows training. "
                f"Collect at least {MIN_TRAINING_PEOPLE}. Nothing was spent."
            )
        if self.optimiser is None:
            targeted.check_size(people, self.groupings, self.rho)

    def layout(self, people: int, shape: Shape) -> SumLayout:
        """Raises if the job is too large to end in time."""
        rho = None if self.cost.exact else self.rho
        layout = SumLayout(self.groupings, people, tuple(shape.columns), rho)
        if self.optimiser:
            sealed.check_work(self.optimiser, layout, shape.terms)
        return layout


def plan_job(terms: Terms, spec: TrainSpec) -> TrainingPlan:
    require_purpose(terms, "training")
    budget = spec.budget if spec.HasField("budget") else TRAINING_BUDGET
    if not MIN_BUDGET <= budget <= 1:
        raise InputError(f"The budget is a fraction of each person's, from {MIN_BUDGET} to 1.")
    groupings, optimiser = terms.groupings(terms.policy.groupings), None
    if spec.method not in ("", "targeted"):
        optimiser = _optimiser(terms, spec)
        sealed.check_groupings(groupings)
    elif spec.exact or any(map(spec.HasField, ("constraint", "steps", "batch"))):  # type: ignore[arg-type]
        raise InputError(
            "Targeted training takes a rule and is always noisy. For a constraint, steps, a batch "
            f"or no noise, choose one of the methods {', '.join(sealed.METHODS)}."
        )
    return TrainingPlan(
        groupings, optimiser, budget * terms.privacy.rho, Cost("train", budget, spec.exact)
    )


def check_shape(shape: Shape, plan: TrainingPlan) -> None:
    """The modeler states the shape, and it sets the regulator's memory and work."""
    if plan.optimiser is None:
        sums, most, terms_fit = 2, MAX_TARGETED_COLUMNS, shape.terms == 0
    else:
        sums, terms_fit = 1, 1 <= shape.terms <= MAX_TERMS
        most = _LEVEL_BITS * shape.terms if plan.cost.exact else instruments.count_for(shape.terms)
    columns_fit = len(shape.columns) == sums and all(1 <= count <= most for count in shape.columns)
    if not (terms_fit and columns_fit):
        raise CheckFailedError("message")


@dataclass(frozen=True)
class ModelerTrainingHandler(JobHandler):
    kind = KIND
    identity: Identity
    database: Database
    cohorts: Cohorts
    shares: Shares

    def admit(self, request: StartJobRequest) -> Write:
        terms, spec = self.cohorts.for_job(request.spec.cohort).terms, request.spec.train
        required = (
            Requirements.from_json(request.wishes_json) if request.wishes_json else Requirements()
        )
        if plan_job(terms, spec).optimiser is None:
            if _goal(terms, spec, required).family != "linear":
                boosting.check_installed()
        else:
            required.refuse_for(spec.method)
        for in_use in required.against:
            if in_use.model_json is not None:
                Model.from_json(in_use.model_json)
        earlier = requirements.of(self.database, request.job)
        if earlier and not earlier.asks_the_same(required):
            raise InputError(f"There is another job {request.job}. Choose a new id.")
        return lambda db: requirements.keep(db, request.job, required)

    def play(self, attempt: Attempt) -> None:
        spec = attempt.spec.train
        cohort = self.cohorts.for_job(attempt.spec.cohort)
        plan = plan_job(cohort.terms, spec)
        required = requirements.of(self.database, attempt.status.id) or Requirements()
        validation = inputs.validation_rows(self.database, cohort, required.validation)
        attempt.greet(cohort)
        with tables.opened(self.database, cohort, spec.table or "training", "training") as table:
            own = self.shares.load(cohort, "training", among=table.subjects, keys=True)
            match = matching.lead(attempt.channel, table.subjects, own)
            bill = attempt.bill("modeler", cohort, match, plan.cost)
            match = bill.match
            places = match.places[: len(match.records)]
            plan.check_size(len(places))
            if plan.optimiser is None:
                goal = _goal(cohort.terms, spec, required)
                task = inputs.task_for(table, places, goal, required.against, validation)
                value_indicators = targeted.value_indicators_for(task)
                shape = Shape(columns=targeted.columns_for(task, value_indicators))
            else:
                labels = inputs.labels_of(table, places)
                encoding, levels = inputs.encoded(table, places)
                columns = sealed.columns_for(encoding, noisy=not spec.exact)
                shape = Shape(terms=len(encoding.terms), columns=[columns])
        layout = plan.layout(len(places), shape)
        attempt.channel.send("shape", shape.SerializeToString())
        bits = match.records.bits
        shares = ModelerShares(bits, match.records.keys.reshape(*bits.shape, KEY))

        run = attempt.reserve(cohort, bill, shape.SerializeToString())
        result = JobResult(
            people=len(places), over_budget=len(bill.match.listed) - len(bill.payers)
        )
        result.unmatched = table.rows - result.people - result.over_budget
        if plan.optimiser is None:
            model, frontier = targeted.modeler(run, shares, layout, task, value_indicators)
            origin = {
                "modeler": name_of(self.identity.roots["modeler"]),
                "cohort": cohort.terms.name,
                "job": attempt.status.id,
                "created": now(),
            }
            signed = frontier.model_copy(update=origin).sign(self.identity.signer)
            result.frontier_json = signed.to_json()
        else:
            model = sealed.modeler(run, shares, layout, encoding, levels, labels, plan.optimiser)

        result.model_json = model.to_json()
        attempt.commit(result)


@dataclass(frozen=True)
class RegulatorTrainingHandler(JobHandler):
    kind = KIND
    cohorts: Cohorts
    shares: Shares
    outbox: Outbox

    def play(self, attempt: Attempt) -> None:
        cohort = self.cohorts.for_job(attempt.spec.cohort)
        plan = plan_job(cohort.terms, attempt.spec.train)
        self.outbox.deliver()
        attempt.greet(cohort)
        load = self.shares.load_ahead(cohort, "training")
        bill = attempt.bill("regulator", cohort, matching.follow(attempt.channel, load), plan.cost)
        match = bill.match
        shape, people = receive(attempt.channel, "shape", Shape), len(match.records)
        check_shape(shape, plan)
        plan.check_size(people)
        layout, bits = plan.layout(people, shape), match.records.bits
        shares = RegulatorShares(bits, match.records.keys.reshape(*bits.shape, 2, KEY))

        run = attempt.reserve(cohort, bill, shape.SerializeToString())
        if plan.optimiser is None:
            targeted.regulator(run, shares, layout)
        else:
            sealed.regulator(run, shares, layout, shape.terms, plan.optimiser)

        self.await_result(attempt, JobResult(people=people).SerializeToString())

    def accept_result(self, spec: JobSpec, kept: bytes, disclosed: JobResult) -> JobResult:
        return JobResult.FromString(kept)


def _goal(terms: Terms, spec: TrainSpec, required: Requirements) -> targeted.Goal:
    """The cohort's policy, with the percentages that the modeler asks for instead."""
    asked = {
        "rule": spec.rule if spec.HasField("rule") else None,
        "equal_opportunity": required.equal_opportunity,
        "equalised_odds": required.equalised_odds,
    }
    fields = dict(terms.policy) | {name: p for name, p in asked.items() if p is not None}
    if not any(fields[name] for name in asked):
        raise InputError("Targeted training needs a rule above 0, such as 80.")
    return targeted.Goal(
        Policy(**fields),
        terms.exact_verdicts,
        required.family or "scorecard",
        required.keep,
        {name: 1 if way == "increasing" else -1 for name, way in required.monotone.items()},
        required.approval_rate,
    )


def _optimiser(terms: Terms, spec: TrainSpec) -> sealed.SealedPlan:
    if spec.method not in sealed.METHODS:
        raise InputError(f"Choose the method from targeted, {', '.join(sealed.METHODS)}.")
    if spec.HasField("rule") or not spec.HasField("constraint"):
        raise InputError(f"The {spec.method} method takes a constraint, such as 0.01, and no rule.")
    if spec.exact and not terms.privacy.exact:
        raise RefusedError(f"The people in cohort {terms.name} were promised noise. Train with it.")
    return sealed.SealedPlan(
        spec.method,
        spec.constraint,
        spec.steps if spec.HasField("steps") else None,
        spec.batch if spec.HasField("batch") else None,
    )
