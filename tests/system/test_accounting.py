"""Both parties' accounts against a plain tally, over sequences of jobs, withdrawals and restores.

The stores, the matching and the first two rounds are real. No protocol runs: a job counts as
released once a party has exposed it.
"""

import itertools
import os
import random
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import partial
from unittest.mock import MagicMock

import numpy as np
import pytest
import sqlalchemy as sa

import blindfair as bf
from benchmarks.pair import run_pair
from blindfair.documents.agreement import Proposal
from blindfair.rpc.jobs import WHOLE_BUDGET
from blindfair.v1.job_pb2 import JobSpec, JobStatus
from blindfair.v1.peer_pb2 import LedgerPart, ShareUpdate
from blindfair_services.certification.certificates import Certificates
from blindfair_services.cohorts import accounts as limits
from blindfair_services.cohorts import ledger, matching
from blindfair_services.cohorts.accounts import MONITORING, Cost
from blindfair_services.cohorts.ledger import Ledger
from blindfair_services.cohorts.shares import Share, Shares
from blindfair_services.cohorts.store import Cohorts
from blindfair_services.jobs.attempt import Attempt
from blindfair_services.monitoring import job as monitoring
from blindfair_services.monitoring.set_aside import SetAside
from blindfair_services.runtime import clock, schema
from blindfair_services.runtime.database import Database
from blindfair_services.runtime.home import Home
from blindfair_services.runtime.log import Log
from tests.system.world import SEX

PARTIES = ("modeler", "regulator")
EVERYONE = range(40)
BOOKS = (schema.ledger, schema.ledger_lists, schema.accounts)


def subjects(people):
    return np.repeat(np.array(people, np.uint8)[:, None], 16, axis=1)


@dataclass
class Job:
    cost: Cost
    people: range | list
    id: str = field(default_factory=lambda: os.urandom(8).hex())


class Party:
    def __init__(self, name, database, proposal):
        self.name, self.database, cohorts = name, database, Cohorts(database)
        with database.write() as db:
            cohorts.add(db, proposal, os.urandom(32))
            cohorts.update(db, proposal.id, state="open")
        cohorts.reload()
        self.cohort = cohorts.get(proposal.id)
        self.shares = Shares(database, 1)
        set_aside = SetAside(database, Certificates(database))
        self.ledger = Ledger(database, Log(database), (), set_aside)

    def spent(self, people=EVERYONE):
        return self.ledger.accounts(self.cohort.id, subjects(people))["spent"].tolist()

    def backup(self):
        with self.database.read() as db:
            ours = (sa.select(one).where(one.c.cohort == self.cohort.id) for one in BOOKS)
            return [db.execute(query).mappings().all() for query in ours]

    def restore(self, backup):
        with self.database.write() as db:
            for table, rows in zip(BOOKS, backup, strict=True):
                db.execute(sa.delete(table).where(table.c.cohort == self.cohort.id))
                if rows:
                    db.execute(sa.insert(table), list(map(dict, rows)))

    def recall(self, other):
        known = {entry.run for entry in self.ledger.entries(self.cohort.id)}
        self.ledger.take_back(self.cohort, other.ledger.hand_back(self.cohort.id, known))

    def play(self, job, exposes, run):
        """The bill. `exposes` names the parties that get far enough to."""
        kind = MagicMock(started_by="regulator" if job.cost.kind == "audit" else "modeler")
        kind.name = job.cost.kind
        link, stores = MagicMock(channel=run.channel), MagicMock(ledger=self.ledger)
        attempt = Attempt(kind, JobStatus(id=job.id), JobSpec(), link, stores)
        load = partial(self.shares.load, self.cohort, "audit")
        attempt.greet(self.cohort)
        table, plan = subjects(job.people), MagicMock(cohort=self.cohort, cost=job.cost)
        if job.cost.kind == MONITORING:
            load = MagicMock(return_value=monitoring._payable(attempt, plan, self.shares, table))
        if (self.name == "regulator") == (job.cost.kind in ("certify", MONITORING)):
            match = matching.lead(run.channel, table, load(among=table))
        else:
            match = matching.follow(run.channel, load)
        if job.cost.kind == MONITORING:
            bill = monitoring._bill(attempt, plan, table, match)
        else:
            bill = attempt.bill(self.name, self.cohort, match, job.cost)
        paid = attempt.reserve(self.cohort, bill)
        self.ledger.post(self.cohort.id)
        if self.name in exposes:
            paid.expose()
        return bill


class Scene:
    def __init__(self, databases, **terms):
        terms = bf.Terms(name=os.urandom(8).hex(), attributes=[SEX], notice="A test.", **terms)
        proposal = Proposal(terms=terms, regulator="", modeler="", nonce=b"")
        self.parties = [Party(name, databases[name], proposal) for name in PARTIES]
        self.modeler, self.regulator = self.parties
        self.released = defaultdict(Counter)  # by person
        self.answer(EVERYONE)

    def answer(self, people, parties=None):
        new = [Share(row.tobytes(), 0b111, bytes(16 + 2 * 17)) for row in subjects(people)]
        for party in parties or self.parties:
            with party.database.write() as db:
                party.shares.put(db, party.cohort, new, clock.stamps(len(new)))

    def withdraw(self, person):
        update = ShareUpdate(subject=bytes([person] * 16), stamp=clock.stamp(), withdrawal=b"mac")
        for party in self.parties:
            with party.database.write() as db:
                party.shares.withdraw(db, party.cohort, update)

    def run(self, job, exposes=PARTIES, released=True):
        bills = run_pair(*(partial(party.play, job, exposes) for party in self.parties))
        entered = [bill.match.records.subjects[:, 0].tolist() for bill in bills]
        assert entered[0] == entered[1]
        cost = bills[0].charge.cost
        for person in entered[0] if exposes and released else ():
            tally = self.released[person]
            tally.update({"spent": cost.amount, (cost.kind, cost.exact): 1})
            tally["trained"] += cost.amount * (cost.kind == "train")
        return bills[1]

    def check(self, knowing):
        """Nobody is past a limit, and each party that is `knowing` has counted every release."""
        for tally in self.released.values():
            assert tally["spent"] <= WHOLE_BUDGET
            assert tally["trained"] <= 0.6 * WHOLE_BUDGET
            assert tally["certify", False] <= 2
            assert tally["audit", True] <= 1
        truth = [self.released[person]["spent"] for person in EVERYONE]
        for party in knowing:
            assert np.greater_equal(party.spent(), truth).all()


@pytest.fixture(scope="module")
def databases(tmp_path_factory):
    homes = {name: Home.create(tmp_path_factory.mktemp(name), name, name, {}) for name in PARTIES}
    opened = {name: Database(home) for name, home in homes.items()}
    yield opened
    for database in opened.values():
        database.close()


@pytest.fixture(autouse=True)
def slow_posting(monkeypatch):
    """So that entries are in every state: unposted, partly posted and posted."""
    monkeypatch.setattr(ledger, "_UNPOSTED_PEOPLE", 25)
    monkeypatch.setattr(ledger, "_ROWS_AT_ONCE", 16)


@pytest.fixture
def scene(databases):
    return Scene(databases, max_attempts=2)


def audit(people=EVERYONE, budget=None):
    return Job(Cost("audit", budget), people)


def test_every_short_sequence_spends_just_what_it_released(databases, depth=3):
    def job(cost, people):
        def step(scene, backups):
            before = [scene.released[person]["spent"] for person in people]
            try:
                scene.run(Job(cost, people))
            except bf.RefusedError:
                assert any(before)  # new people are never refused

        return step

    def answer_anew(scene, backups):
        scene.withdraw(15)
        scene.answer([15])

    def restore(place):
        def step(scene, backups):
            scene.parties[place].restore(backups[place])
            scene.parties[place].recall(scene.parties[1 - place])

        return step

    steps = [job(Cost("audit", 0.6), range(20)), job(Cost("audit", None), range(19, 40))]
    steps += [job(Cost("train", 0.5), range(10, 30)), answer_anew, restore(0), restore(1)]
    for sequence in itertools.product(steps, repeat=depth):
        if {sequence[0], sequence[-1]} <= set(steps[:3]):  # the others matter between jobs
            scene = Scene(databases)
            backups = [party.backup() for party in scene.parties]
            for step in sequence:
                step(scene, backups)
            scene.check(scene.parties)
            truth = [scene.released[person]["spent"] for person in EVERYONE]
            assert scene.modeler.spent() == scene.regulator.spent() == truth


@pytest.mark.parametrize("cheater", [None, *PARTIES])
def test_no_long_sequence_takes_anyone_past_a_limit(databases, cheater, seeds=range(2)):
    """A cheater forgets its books before every job, and the other party is never restored."""
    costs = [Cost("audit", None), Cost("audit", 0.3), Cost("audit", None, exact=True)]
    costs += [Cost("train", 0.25), Cost("certify")]
    refusals = 0
    for seed in seeds:
        rng, scene, stopped = (
            random.Random(f"{cheater} {seed}"),
            Scene(databases, max_attempts=2),
            [],
        )
        backups = {party: [party.backup()] for party in scene.parties}
        for _ in range(40):
            party, other = rng.sample(scene.parties, 2)
            action = rng.choices(["job", "retry", "withdraw", "backup", "restore"], [6, 2, 1, 1, 1])
            if action == ["withdraw"]:
                scene.withdraw(person := rng.choice(EVERYONE))
                scene.answer([person], rng.choice([scene.parties, [party]]))
            elif action == ["backup"]:
                backups[party].append(party.backup())
            elif action == ["restore"] and not cheater:
                party.restore(rng.choice(backups[party]))
                party.recall(other)
            else:
                start = rng.randrange(30)
                job = Job(rng.choice(costs), range(start, min(start + rng.randint(3, 25), 40)))
                job = rng.choice(stopped) if action == ["retry"] and stopped else job
                if cheater:
                    (liar := getattr(scene, cheater)).restore(backups[liar][0])
                exposes = rng.choice([PARTIES, PARTIES, ()])
                try:
                    scene.run(job, exposes)
                    stopped.append(job)
                except bf.RefusedError:
                    refusals += 1
            scene.check([one for one in scene.parties if one.name != cheater])
    assert refusals  # so the limits were reached


@pytest.mark.parametrize("cheater", [None, *PARTIES])
def test_no_sequence_spends_or_overspends_monitorings_part(databases, cheater, seeds=range(2)):
    """A cheater forgets its books and sets nothing aside. As regulator, it also audits again."""
    costs = [Cost("audit", None), Cost("audit", 0.3), Cost("audit", 0.6), Cost("train", 0.25)]
    most = 0
    for seed in seeds:
        rng = random.Random(f"{cheater} {seed}")
        scene = Scene(databases, monitoring=bf.Monitoring(decisions=[], systems=["One", "Two"]))
        clean = {party: party.backup() for party in scene.parties}
        liar, cost = getattr(scene, cheater or "", None), Cost(MONITORING, 0.25)
        if liar:
            liar.ledger = Ledger(liar.database, Log(liar.database))
        periods = [Job(cost, people) for people in [range(20), range(20, 40)] * 2]
        steps = [(period, exposes) for period in periods for exposes in ((), ["modeler"], PARTIES)]
        for period, exposes in steps:
            if exposes == ["modeler"] and cheater != "modeler":
                continue  # an honest modeler would pay again, and leave out who then cannot
            start, (party, other) = rng.randrange(30), rng.sample(scene.parties, 2)
            again = [cost] * 2 * (cheater == "regulator")
            other_job = Job(rng.choice(costs + again), range(start, min(start + 25, 40)))
            scene.withdraw(person := rng.choice(EVERYONE))
            scene.answer([person])
            if not cheater and not exposes:  # later, the period would be lost
                party.restore(clean[party])
                party.recall(other)
            for job, exposing in (other_job, PARTIES), (period, exposes):
                if liar:
                    liar.restore(clean[liar])
                try:
                    bill = scene.run(job, exposing, released=exposing == PARTIES)
                except bf.RefusedError:
                    assert job is other_job or cheater == "regulator"
                    continue
                if job is period and cheater != "regulator":
                    assert (len(bill.match.records), bill.charge.cost) == (20, cost)
            scene.check([one for one in scene.parties if one is not liar])
        assert max(tally[MONITORING, False] for tally in scene.released.values()) == 2
        most = max(most, *(tally["spent"] for tally in scene.released.values()))
    assert most > 0.7 * WHOLE_BUDGET  # so other jobs ran too


def test_default_audits_spend_most_of_the_reserve_and_then_a_fifth(databases):
    for purposes, expected in [
        (["audit"], [0.75, 0.2, 0.0375]),
        (["audit", "training"], [0.3, 0.2, 0.2, 0.2]),
    ]:
        scene = Scene(databases, purposes=purposes)
        assert [scene.run(audit()).charge.cost.budget for _ in expected] == expected


def test_a_few_who_cannot_pay_are_left_out_and_many_refuse_the_job(scene):
    scene.run(audit(range(5), 0.75))
    with pytest.raises(bf.RefusedError, match=r"5 of this job's 40.*would do is 0\.25\."):
        scene.run(audit(budget=0.5))
    assert not any(scene.regulator.spent(range(5, 40)))
    bill = scene.run(audit(range(2, 40), 0.5))
    assert bill.over_budget[:, 0].tolist() == [2, 3, 4]
    assert scene.modeler.spent() == [75 * 10**7] * 5 + [5 * 10**8] * 35


def test_a_modeler_that_calls_people_used_up_raises_no_noise_and_gets_no_excuse(scene):
    clean = scene.regulator.backup()
    scene.run(audit(range(3), 1))
    scene.run(Job(Cost("certify"), range(3)))
    scene.run(Job(Cost("certify"), range(3)))
    scene.regulator.restore(clean)
    bill = scene.run(audit())
    assert (bill.charge.cost.budget, len(bill.match.records), len(bill.over_budget)) == (0.3, 37, 0)
    assert scene.run(Job(Cost("certify"), EVERYONE)).match.missing == 3


def test_certification_charges_the_rows_that_the_modeler_lacks(scene):
    for person in range(30):
        scene.withdraw(person)
    scene.answer(range(30), [scene.regulator])
    for _ in range(2):
        assert scene.run(Job(Cost("certify"), range(32))).match.missing == 30
    scene.answer(range(30))
    with pytest.raises(bf.RefusedError, match="attempts"):
        scene.run(Job(Cost("certify"), range(30)))
    assert len(scene.run(Job(Cost("certify"), range(32, 40))).match.records) == 8


@pytest.mark.parametrize("kind", ["audit", "train"])
def test_tiny_jobs_end_even_for_people_whom_a_party_says_it_lacks(scene, kind, monkeypatch):
    monkeypatch.setattr(limits, "MAX_NOISY_RUNS", 3)
    scene.answer([99], [scene.modeler])
    tiny = partial(Job, Cost(kind, 0.001))
    for _ in range(3):
        scene.run(tiny([0, 99]))
    scene.answer([99])
    for person in 0, 99:
        with pytest.raises(bf.RefusedError, match="have been in 3"):
            scene.run(tiny([person]))


@pytest.mark.parametrize(
    ("exposes", "people", "paid"),
    [
        ((), range(40), 1),
        (["modeler"], range(40), 2),
        (["regulator"], range(40), 2),
        ((), range(39), 2),
    ],
    ids=["unexposed", "by the modeler", "by the regulator", "other people"],
)
def test_only_an_unexposed_run_is_repeated_under_its_entry(scene, exposes, people, paid):
    job = audit(budget=0.4)
    scene.run(job, exposes)
    scene.run(Job(job.cost, people, job.id))
    assert scene.modeler.spent([0]) == scene.regulator.spent([0]) == [paid * 4 * 10**8]


def test_a_repeat_keeps_the_default_budget_and_repeats_end(scene):
    job = audit()
    assert [scene.run(job, ()).charge.cost.budget for _ in range(4)] == [0.3, 0.3, 0.3, 0.2]


def test_an_entry_that_is_altered_in_any_way_spends_nothing(scene):
    regulator, clean = scene.regulator, scene.regulator.backup()
    scene.run(audit(range(20), 0.5))
    people, last = scene.modeler.ledger.hand_back(regulator.cohort.id, ())
    regulator.restore(clean)

    def altered(voucher=last.your_voucher, **fields):
        part = LedgerPart(entry=last.entry, your_voucher=voucher)
        for name, value in fields.items():
            setattr(part.entry, name, value)
        return part

    for forged in [
        [people, altered(amount=10**9)],
        [people, altered(kind="train")],
        [people, altered(exact=True)],
        [people, altered(job="another")],
        [people, altered(voucher=last.my_voucher)],
        [people, altered(voucher=bytes(32) + last.your_voucher[32:])],
        [people, altered(voucher=b"")],
        [LedgerPart(people=bytes([39] * 16 + [1])), people, last],
        [last],
    ]:
        regulator.ledger.take_back(regulator.cohort, forged)
        assert not any(regulator.spent())
    regulator.ledger.take_back(regulator.cohort, [people, last, people, last])
    assert regulator.spent() == [WHOLE_BUDGET // 2] * 20 + [0] * 20
