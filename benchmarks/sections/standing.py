"""A month's audit in a new cohort, and in one that has audited many people before."""

import os
from datetime import timedelta

import numpy as np
import polars as pl

import blindfair as bf
from benchmarks.deployment import Cost, Deployment, deployed
from benchmarks.report import Report, Row
from benchmarks.workloads import Options, WrongResultError
from blindfair.crypto.identity import Party
from blindfair.crypto.shares import KEY, MAX_BATCH, handle
from blindfair.record import now
from blindfair_services.cohorts import accounts
from blindfair_services.cohorts.ledger import Charge, Ledger
from blindfair_services.cohorts.shares import Share, Shares
from blindfair_services.cohorts.store import Cohorts
from blindfair_services.decisions.decision_log import DecisionLog, Entry, system_source
from blindfair_services.runtime import clock
from blindfair_services.runtime.database import Database
from blindfair_services.runtime.home import Home
from blindfair_services.runtime.log import Log

SEX = bf.Attribute(name="sex", categories=("Female", "Male"))
NAME = "standing"
EARLIER_MONTHS = 36


def run(options: Options, report: Report) -> None:
    month, history = options.size(10_000, quick=100), options.size(1_000_000, quick=1000)
    new, old = (_measure(before, month, options.repeats) for before in (0, history))
    for column in "CPU s", "regulator MB":
        name = f"A month's audit after {history:,} people, over the first: {column}"
        report.target(name, old[column] / max(new[column], 0.01), "at most", 1.5, "×")
    report.table(
        "A month's audit in a standing cohort",
        [new, old],
        f"A default audit of {month:,} new people's signed decisions, on real daemons. The earlier "
        f"people's shares, decisions and {EARLIER_MONTHS} ledger entries were written straight "
        "into both databases, with random bytes for shares.",
    )


def _measure(before: int, month: int, repeats: int) -> Row:
    with deployed() as daemons:
        terms = bf.Terms(name=NAME, attributes=[SEX], notice="A benchmark.", purposes=["audit"])
        daemons.regulator.propose(terms)
        daemons.modeler.accept(NAME)
        for party in ("modeler", "regulator"):
            daemons.stop(party)
            _store_history(daemons, party, before)
            daemons.start(party)
        daemons.wait()
        costs = [_audit_month(daemons, number, month) for number in range(repeats)]
    return {"people before": before, "people audited": month, **Cost.of(costs).row()}


def _store_history(daemons: Deployment, party: Party, people: int) -> None:
    database = Database(Home(daemons.home(party)))
    keys_per_bit = 1 if party == "modeler" else 2
    cohorts, shares = Cohorts(database), Shares(database, keys_per_bit)
    cohort, ledger = cohorts.named(NAME), Ledger(database, Log(database))
    log, size = DecisionLog(database, cohorts, shares), KEY + SEX.bits * (1 + keys_per_bit * KEY)
    for number, month in enumerate(
        np.array_split(np.arange(people), EARLIER_MONTHS * bool(people) or 1)
    ):
        date = clock.micros(now() - timedelta(days=30 * (EARLIER_MONTHS - number)))
        ids = {handle(cohort.id, id): id for id in map("earlier-{}".format, month)}
        subjects = sorted(ids)
        with database.write() as db:
            for start in range(0, len(subjects), MAX_BATCH):
                batch = subjects[start : start + MAX_BATCH]
                new = [Share(one, 0b100, os.urandom(size)) for one in batch]
                shares.put(db, cohort, new, range(date, date + len(new)))
                if party == "modeler":
                    decided = [Entry(ids[one], date, True) for one in batch]
                    log.record(db, [cohort.id], system_source(NAME), decided)
        listed = np.frombuffer(b"".join(subjects), np.uint8).reshape(-1, KEY)
        cost, entered = accounts.Cost("audit", 0.75), np.ones(len(listed), np.bool_)
        charge = Charge.of(f"month-{number}", cost, listed, entered)
        ledger.reserve(cohort, charge, os.urandom(32), repeat=False)
        while ledger.post(cohort.id):
            pass
    database.close()


def _audit_month(daemons: Deployment, number: int, people: int) -> Cost:
    rows, since = np.arange(people), now()
    table = pl.DataFrame({"id": [f"{number}-{row}" for row in rows], "hired": rows % 4 == 0})
    answers = ({"sex": SEX.categories[row % 2]} for row in rows)
    bf.submit_all(daemons.regulator.invite(NAME, table["id"]), answers)
    daemons.modeler.sign_decisions(NAME, table, id="id", decision="hired", system=NAME)
    plan = bf.AuditPlan(system=NAME, since=since)
    daemons.regulator.preview_audit(NAME, plan)  # which waits until the shares are delivered
    cost = daemons.measure(lambda: daemons.regulator.audit(NAME, plan))
    report = cost.jobs[0].report
    women = report.table("sex")[0].selected
    if (report.people, report.plan.budget) != (people, 0.75) or (
        women is not None and abs(women - people / 4) > 8 * report.noise
    ):
        raise WrongResultError("The month's report is not that of its people at the full budget.")
    return cost
