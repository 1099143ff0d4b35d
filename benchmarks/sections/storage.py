"""One party's store of shares, without the network: storing, loading for a job, and erasing."""

import os
import tempfile
from pathlib import Path

from benchmarks.deployment import timed
from benchmarks.report import Report, Row
from benchmarks.workloads import Options, WrongResultError
from blindfair import Attribute, Terms
from blindfair.crypto.shares import KEY, MAX_BATCH, regulator_share_size
from blindfair.documents.agreement import Proposal
from blindfair.v1.peer_pb2 import ShareUpdate
from blindfair_services.cohorts.shares import Share, Shares
from blindfair_services.cohorts.store import Cohorts
from blindfair_services.runtime import clock
from blindfair_services.runtime.database import Database
from blindfair_services.runtime.home import Home

SEX = Attribute(name="sex", categories=("Female", "Male"))


def run(options: Options, report: Report) -> None:
    rows = []
    for people in options.size(16_384, quick=200), options.size(1_000_000, quick=2000):
        with tempfile.TemporaryDirectory() as folder:
            rows.append(row := _measure(Path(folder), people, options.repeats))
        report.target(f"Store {people:,} shares", row["stored a second"], "at least", 10_000, "/s")
    report.table(
        "The store of shares",
        rows,
        "The regulator's shares of one attribute with two categories, on SQLite. They are stored "
        f"once, in durable batches of {MAX_BATCH:,}. Certification loads the shares' keys too. "
        "A withdrawal counts until the person's key is overwritten on the disk.",
    )


def _measure(folder: Path, people: int, repeats: int) -> Row:
    database = Database(Home.create(folder, "regulator", "Regulator", {}))
    cohorts, shares = Cohorts(database), Shares(database, keys_per_bit=2)
    terms = Terms(name="stored", attributes=(SEX,), notice="A benchmark.")
    with database.write() as db:
        cohorts.add(db, Proposal(terms=terms, regulator="", modeler="", nonce=b""), os.urandom(32))
    cohorts.reload()
    cohort, size = cohorts.named(terms.name), KEY + regulator_share_size(terms.answer_bits)
    new = sorted(Share(os.urandom(KEY), 0b111, os.urandom(size)) for _ in range(people))

    def store() -> None:
        for start in range(0, people, MAX_BATCH):
            batch = new[start : start + MAX_BATCH]
            with database.write() as db:
                shares.put(db, cohort, batch, clock.stamps(len(batch)))

    def withdraw() -> None:
        update = ShareUpdate(subject=new.pop().subject, stamp=clock.stamp(), withdrawal=bytes(KEY))
        with database.write() as db:
            shares.withdraw(db, cohort, update)

    row = {
        "people": people,
        "stored a second": people / timed(store),
        "load ms": 1000 * timed(lambda: shares.load(cohort, "audit"), repeats),
        "load with keys ms": 1000 * timed(lambda: shares.load(cohort, "audit", keys=True), repeats),
        "withdraw ms": 1000 * timed(withdraw, repeats),
    }
    if shares.load(cohort, "audit").subjects.tobytes() != b"".join(one.subject for one in new):
        raise WrongResultError("The loaded shares are not those that were stored.")
    database.close()
    return row
