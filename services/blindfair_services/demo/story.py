"""Submit, train, certify, verify and audit."""

import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

import blindfair as bf
from blindfair.cohort import Purpose
from blindfair.operators.job import Audit, Certification, Training
from blindfair_services.demo.data import People, Split

DECISION = "demo"


@dataclass(frozen=True)
class Choices:
    rule: float
    method: Any
    constraint: float | None
    steps: int | None
    batch: int | None
    exact: bool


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
    honest: str
    swapped: str
    seconds: float
    bytes: int


@dataclass(frozen=True)
class Story:
    data: Split
    choices: Choices
    submit_seconds: float
    training: Training
    fair: Scored
    unconstrained: Scored
    verification: Verification | None
    audit: Audit


def play(
    modeler: bf.Modeler,
    regulator: bf.Regulator,
    data: Split,
    choices: Choices,
    say: Callable[[str], None],
) -> Story:
    policy, past, fresh = bf.Policy(rule=choices.rule), data.training, data.certification
    id, label = past.spare_name("id"), past.spare_name("label")

    def gather(people: People, *purposes: Purpose) -> tuple[str, list[bf.Invitation]]:
        terms = bf.Terms(
            name=f"demo-{purposes[0]}-{secrets.token_hex(3)}",
            attributes=data.attributes,
            notice="A demonstration. One program answers for everyone in the table.",
            decisions=[DECISION],
            purposes=purposes,
            privacy=bf.Privacy(exact=choices.exact),
            policy=policy,
        )
        regulator.propose(terms)
        modeler.accept(terms.name)
        invitations = regulator.invite(terms.name, people.ids)
        bf.submit_all(invitations, people.answers.iter_rows(named=True))
        return terms.name, invitations

    def certify(model: bf.Model) -> Scored:
        decisions = model.decide(fresh.features)
        accuracy = float((decisions == fresh.labels).mean())
        ratio = fresh.lowest_ratio(decisions, policy.min_group)
        return Scored(decisions, accuracy, ratio, modeler.certify(certification_cohort, model))

    say("Users submit their shares")
    start = time.perf_counter()
    training_cohort, _ = gather(past, "training")
    certification_cohort, invitations = gather(fresh, "certification", "audit")
    submit_seconds = time.perf_counter() - start

    say("Each party loads its table")
    history = past.features.with_columns(pl.Series(id, past.ids), pl.Series(label, past.labels))
    modeler.load_training(training_cohort, history, id=id, label=label, positive=True)
    applicants = fresh.features.with_columns(pl.Series(id, fresh.ids))
    regulator.load(certification_cohort, applicants, id=id)
    plain = bf.fit_unconstrained(history, label, True, past.features.columns)

    say("Training")
    training = modeler.train(
        training_cohort,
        method=choices.method,
        constraint=choices.constraint,
        steps=choices.steps,
        batch=choices.batch,
        exact=choices.exact and choices.method != "targeted",
    )

    say("Certifying")
    unconstrained = certify(plain)  # first, so that it cannot supersede the trained model
    fair = certify(training.model)

    verification = None
    if certificate := fair.certification.certificate:
        say("Verifying decisions")
        # If the two models agree on everyone, swap in one that decides the opposite.
        swapped = unconstrained.decisions
        swapped = swapped if (swapped != fair.decisions).any() else ~swapped
        row = int((swapped != fair.decisions).argmax())
        person, features = bf.User(invitations[row]), fresh.features.row(row, named=True)
        verification = _verify(modeler, regulator, certificate, person, features, swapped[row])

    say("Auditing")
    made = {"id": fresh.ids, "decision": fair.decisions}
    modeler.load_decisions(certification_cohort, made, id="id", decision="decision")
    audit = _audit(regulator, certification_cohort, choices.exact)
    return Story(data, choices, submit_seconds, training, fair, unconstrained, verification, audit)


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
    receipt = modeler.prove(signed.receipt)
    bf.verify_receipt(receipt, certificate, regulator.root)
    said = [
        "accepted" if one.outcome.result == "matches" else "rejected" for one in (honest, swapped)
    ]
    return Verification(receipt, said[0], said[1], seconds, honest.bytes)


def _audit(regulator: bf.Regulator, cohort: str, exact: bool) -> Audit:
    if exact:
        try:
            return regulator.audit(cohort, bf.AuditPlan(exact=True, budget=1))
        except bf.RefusedError:
            pass  # too few were selected or rejected for exact counts
    return regulator.audit(
        cohort, bf.AuditPlan(budget=1)
    )  # nothing else needs this cohort's budget
