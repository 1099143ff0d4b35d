"""Submit, train, certify, verify, audit and monitor."""

import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

import blindfair as bf
from blindfair.documents.frontier import FamilyName
from blindfair.documents.terms import Purpose
from blindfair.operators.audits import Audit
from blindfair.operators.certification import Certification
from blindfair.operators.training import Training
from blindfair_services.demo.data import DataSplit, People

DECISION = "demo"


@dataclass(frozen=True)
class Choices:
    rule: float
    method: Any
    constraint: float | None
    steps: int | None
    batch: int | None
    exact: bool
    family: FamilyName | None = None
    keep: tuple[str, ...] = ()
    approval_rate: float | None = None

    @property
    def exact_training(self) -> bool:
        return self.exact and self.method != "targeted"  # which is always noisy


@dataclass(frozen=True)
class Scored:
    """A model on the certification rows, as only the demo can see it."""

    decisions: NDArray[np.bool_]
    accuracy: float
    ratio: float | None
    certification: Certification


@dataclass(frozen=True)
class Verification:
    receipt: bf.Receipt
    outcome: bf.Outcome  # of challenging it
    honest: str
    swapped: str
    seconds: float
    bytes: int


@dataclass(frozen=True)
class MonitoredPeriod:
    report: bf.MonitoringReport
    history: bf.MonitoringHistory
    standing: bf.Standing  # of the certificate
    seconds: float


@dataclass(frozen=True)
class Story:
    data: DataSplit
    choices: Choices
    submit_seconds: float
    training: Training
    withheld: list[str]  # features that hold an attribute, or are proxies for one
    whole_budget: bool  # training needed it, for so few people
    fair: Scored
    unconstrained: Scored
    verification: Verification | None
    audit: Audit
    period: MonitoredPeriod | None


def play(
    modeler: bf.Modeler,
    regulator: bf.Regulator,
    data: DataSplit,
    choices: Choices,
    progress: Callable[[float | None, str], None],
) -> Story:
    policy, past, fresh = bf.Policy(rule=choices.rule), data.training, data.certification
    id, label = past.spare_name("id"), past.spare_name("label")

    def open_cohort(*purposes: Purpose, monitored: bool = False) -> str:
        terms = bf.Terms(
            name=f"demo-{purposes[0]}-{secrets.token_hex(3)}",
            attributes=data.attributes,
            notice="A demonstration. One program answers for everyone in the table.",
            decisions=[DECISION],
            purposes=purposes,
            privacy=bf.Privacy(exact=choices.exact),
            policy=policy,
            monitoring=bf.Monitoring() if monitored else None,
        )
        regulator.propose(terms)
        modeler.accept(terms.name)
        if "certification" in purposes and not monitored:
            regulator.govern(terms.name)  # an earlier demo's cohort may be open still
        return terms.name

    def gather(cohort: str, people: People, title: str) -> list[bf.Invitation]:
        progress(None, title)
        invitations = regulator.invite(cohort, people.ids)
        answers = people.answers.iter_rows(named=True)
        bf.submit_all(invitations, answers, progress=lambda done: progress(done, title))
        return invitations

    def train(budget: float | None) -> Training:
        return modeler.train(
            training_cohort,
            family=choices.family,
            keep=choices.keep,
            approval_rate=choices.approval_rate,
            method=choices.method,
            constraint=choices.constraint,
            steps=choices.steps,
            batch=choices.batch,
            exact=choices.exact_training,
            budget=budget,
            progress=lambda job: progress(job.progress, "Training"),
        )

    def monitor(certificate: bf.Certificate) -> MonitoredPeriod:
        # In a cohort of its own, or an earlier demo's certificate would have the table monitored.
        cohort = open_cohort("audit", "certification", monitored=True)
        later = data.monitoring
        gather(cohort, later, "Later applicants submit their shares")
        progress(None, "Monitoring")
        rows = later.features.with_columns(pl.Series(id, later.ids))
        modeler.decide_all(rows, id=id, decision=DECISION, prove=False)
        start = time.perf_counter()
        *_, report = regulator.monitor(cohort)
        seconds = time.perf_counter() - start
        history = regulator.history(certificate.id)
        assert history
        standing = bf.standing_of(history, regulator.root, certificate)
        return MonitoredPeriod(report, history, standing, seconds)

    def certify(model: bf.Model) -> Scored:
        decisions = model.decide(fresh.features)
        accuracy = float((decisions == fresh.labels).mean())
        ratio = fresh.lowest_ratio(decisions, policy.min_group)
        certification = modeler.certify(
            certification_cohort, model, progress=lambda job: progress(job.progress, "Certifying")
        )
        return Scored(decisions, accuracy, ratio, certification)

    progress(None, "Each party loads its table")  # first, so that a faulty one shows at once
    if past.labels.all() or not past.labels.any():
        raise bf.InputError("Every training row has the same label. Give more --rows.")
    history = past.features.with_columns(pl.Series(id, past.ids), pl.Series(label, past.labels))
    training_cohort = open_cohort("training")
    certification_cohort = open_cohort("certification", "audit")
    loaded = modeler.load_training(
        training_cohort, history, id=id, label=label, positive=True, keep=choices.keep
    )
    plain = bf.fit_unconstrained(history, label, True, loaded.features)
    applicants = fresh.features.with_columns(pl.Series(id, fresh.ids))
    regulator.load(certification_cohort, applicants, id=id, keep=choices.keep)

    start = time.perf_counter()
    gather(training_cohort, past, "Past applicants submit their shares")
    invitations = gather(certification_cohort, fresh, "New applicants submit their shares")
    submit_seconds = time.perf_counter() - start

    try:
        training, whole_budget = train(None), False
    except bf.InputError:  # too few people for the usual part of the budget; nothing was spent
        training, whole_budget = train(1), True

    unconstrained = certify(plain)  # first, so that it cannot supersede the trained model
    fair = certify(training.model)

    verification = None
    if certificate := fair.certification.certificate:
        progress(None, "Verifying decisions")
        # If the two models agree on everyone, swap in one that decides the opposite.
        swapped = unconstrained.decisions
        swapped = swapped if (swapped != fair.decisions).any() else ~swapped
        row = int((swapped != fair.decisions).argmax())
        person, features = bf.User(invitations[row]), fresh.features.row(row, named=True)
        verification = _verify(modeler, regulator, certificate, person, features, swapped[row])

    progress(None, "Auditing")
    made = pl.DataFrame({"id": fresh.ids, "decision": fair.decisions})
    modeler.load_decisions(certification_cohort, made, id="id", decision="decision")
    audit = _audit(regulator, certification_cohort, choices.exact)
    return Story(
        data,
        choices,
        submit_seconds,
        training,
        [*loaded.withheld, *(training.frontier.withheld if training.frontier else ())],
        whole_budget,
        fair,
        unconstrained,
        verification,
        audit,
        monitor(certificate) if certificate else None,
    )


def _verify(
    modeler: bf.Modeler,
    regulator: bf.Regulator,
    certificate: bf.Certificate,
    person: bf.User,
    features: dict[str, Any],
    swapped_decision: bool,
) -> Verification:
    signed = modeler.decide(person.invitation.subject, features, decision=DECISION, prove=False)
    start = time.perf_counter()
    honest = person.challenge(signed.receipt)
    seconds = time.perf_counter() - start
    swapped = person.challenge(bf.Claim(features, bool(swapped_decision), DECISION))
    outcome = _decided(honest.outcome)
    if not certificate.model.proves_offline:  # the signed outcome stands in
        receipt = signed.receipt
        bf.verify_receipt(receipt, certificate, regulator.root, outcome)
    else:
        receipt = modeler.prove(signed.receipt)
        bf.verify_receipt(receipt, certificate, regulator.root)
    said = _said(outcome), _said(_decided(swapped.outcome))
    return Verification(receipt, outcome, *said, seconds, honest.bytes)


def _decided(outcome: object) -> bf.Outcome:
    if not isinstance(outcome, bf.Outcome):
        raise bf.JobError("A challenge was not decided. Run the demo again.")
    if outcome.result not in ("matches", "does-not-match"):
        raise bf.JobError(f"A challenge was not decided. {outcome.summary}")
    return outcome


def _said(outcome: bf.Outcome) -> str:
    return "accepted" if outcome.result == "matches" else "rejected"


def _audit(regulator: bf.Regulator, cohort: str, exact: bool) -> Audit:
    if exact:
        try:
            return regulator.audit(cohort, bf.AuditPlan(exact=True))
        except bf.RefusedError:
            pass  # too few were selected or rejected for exact counts
    return regulator.audit(cohort, bf.AuditPlan(budget=1))  # nothing else needs this budget
