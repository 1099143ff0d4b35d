"""Which jobs a party has paid for, and so what each person has spent by its count.

An entry is never removed or refunded. It keeps its list of people until the cohort expires, and so
does each person's account: no withdrawal or erasure of answers resets one, since the regulator
could deliver an old upload again.

Once a party has paid, it gives the other a *voucher*: the entry's id and time, and a MAC over all
of the entry. After a restore it takes back only entries that come with its own voucher.

A person's account is their row in `accounts`, plus the entries that are not yet *posted* to it. A
few sorted lists are read far sooner than rows are written, so a job writes only its list, and older
lists are posted in the background.
"""

import hashlib
import hmac
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import sqlalchemy as sa

from blindfair.crypto.shares import KEY
from blindfair.errors import CheckFailedError
from blindfair.record import now
from blindfair.rpc.jobs import KINDS, WHOLE_BUDGET
from blindfair.tables.limits import MAX_ROWS
from blindfair.v1.operator_pb2 import LedgerEntry
from blindfair.v1.peer_pb2 import LedgerPart
from blindfair_services.cohorts import accounts as limits
from blindfair_services.cohorts.accounts import ACCOUNT, MONITORING, Accounts, Cost, Mask
from blindfair_services.cohorts.matching import find
from blindfair_services.cohorts.shares import Bytes, locate
from blindfair_services.cohorts.store import StoredCohort
from blindfair_services.runtime import clock, schema
from blindfair_services.runtime.access import Caller
from blindfair_services.runtime.background import BackgroundTask
from blindfair_services.runtime.codes import Refusal
from blindfair_services.runtime.database import Database
from blindfair_services.runtime.log import Log
from blindfair_services.runtime.schema import ledger, ledger_lists

_RUN_BYTES, _TIME_BYTES, _MAC_BYTES = 32, 8, 32
VOUCHER_BYTES = _RUN_BYTES + _TIME_BYTES + _MAC_BYTES
_REPEATS = 2  # each shows again how long the other party takes to read its table
_LISTED = np.dtype([("subject", np.uint8, (KEY,)), ("entered", "?")])
_ROWS_AT_ONCE = 1 << 14
_UNPOSTED_PEOPLE, _UNPOSTED_LISTS = 1 << 17, 16  # what a job should have to read at most
_PART_BYTES = 1 << 20
_SETTLING_SECONDS = 60  # so that posting an entry does not slow its own job
_BETWEEN_PARTS_SECONDS = 0.05  # gives other writers their turn
_HIGHEST = b""  # in place of a person: the account that holds the highest of each figure
_ACCOUNTS = "SELECT person, account FROM accounts WHERE cohort = {} AND person"

# Which of the listed people monitoring counts, or will.
MonitoredAmong = Callable[[sa.Connection, StoredCohort, Bytes], Mask]


@dataclass(frozen=True, repr=False)
class Charge:
    """One job's cost, and its sorted list: each subject, and whether that person's shares enter."""

    job: str
    cost: Cost
    people: bytes

    @classmethod
    def of(cls, job: str, cost: Cost, listed: Bytes, entered: Mask) -> Self:
        return cls(job, cost, np.column_stack([listed, entered]).tobytes())

    @property
    def listed(self) -> Bytes:
        return np.frombuffer(self.people, _LISTED)["subject"]

    @property
    def entered(self) -> Mask:
        return np.frombuffer(self.people, _LISTED)["entered"]

    @cached_property
    def digest(self) -> bytes:
        cost = self.cost
        head = f"{cost.kind} {cost.amount} {cost.exact:d} {self.job}".encode()
        parts = (hashlib.sha256(part).digest() for part in (head, self.people))
        return hashlib.sha256(b"".join(parts)).digest()


class Ledger:
    def __init__(
        self,
        database: Database,
        log: Log,
        cohorts: Iterable[StoredCohort] = (),
        monitored_among: MonitoredAmong | None = None,
    ) -> None:
        """`background` posts the entries of `cohorts`."""
        self._monitored_among = monitored_among
        self.background = BackgroundTask("accounts", partial(self._post_all, cohorts))
        self._database, self._vault, self._log = database, database.vault, log
        self._put_accounts = database.bulk(database.upsert(schema.accounts))

    def entries(self, cohort: bytes) -> list[LedgerEntry]:
        query = sa.select(ledger).where(ledger.c.cohort == cohort).order_by(ledger.c.at)
        with self._database.read() as db:
            return [_entry(row) for row in db.execute(query)]

    def highest(self, cohort: bytes) -> np.void:
        """An account with the most that anyone has used of each limit."""
        with self._database.read() as db:
            account: np.void = self._read(db, cohort, [_HIGHEST])[0]
            return account

    def accounts(self, cohort: bytes, listed: Bytes, repeating: str | None = None) -> Accounts:
        """Of the `listed` people. They leave out what a run of the job `repeating` may reuse."""
        with self._database.read() as db:
            accounts = self._accounts(db, cohort, listed)
            if repeating and (row := _repeatable(db, cohort, repeating)):
                paid = self._charge(db, row)
                if np.array_equal(paid.listed, listed):
                    limits.add(accounts, paid.cost, paid.entered, times=-1)
        return accounts

    def accounts_for(
        self, cohort: StoredCohort, listed: Bytes, cost: Cost, repeating: str | None
    ) -> Accounts:
        """As `accounts`, but what a job with this cost may not touch counts as spent."""
        accounts = self.accounts(cohort.id, listed, repeating)
        with self._database.read() as db:
            return self._with_part_set_aside(db, cohort, listed, cost, accounts)

    def is_unexposed(self, cohort: bytes, job: str) -> bool:
        """Whether no run of this job has sent anything that gives a result or a check's outcome."""
        with self._database.read() as db:
            return not db.scalar(sa.select(sa.exists().where(_of(cohort, job), ledger.c.exposed)))

    def expose(self, cohort: bytes, job: str) -> None:
        """Before a run sends any such thing. The job can then not be repeated without paying."""
        with self._database.write() as db:
            db.execute(sa.update(ledger).where(_of(cohort, job)).values(exposed=True))

    def reserve(
        self,
        cohort: StoredCohort,
        charge: Charge,
        run: bytes,
        repeat: bool,
        entering: Bytes | None = None,
    ) -> bytes:
        """Pay durably for the run with the id `run`, and return our voucher.

        With `repeat`, an equal entry of this job will serve if it is unexposed. If the charge also
        covers people whose shares stay out, `entering` are the sorted others, who must
        be able to pay.
        """
        with self._database.write() as db:
            cohort.require_open()  # it may have been erased meanwhile
            row = _repeatable(db, cohort.id, charge.job) if repeat else None
            if row and self._charge(db, row).digest == charge.digest:
                again = sa.update(ledger).where(_at(cohort.id, row.run))
                db.execute(again.values(repeats=row.repeats + 1))
                return self._voucher(cohort.id, charge, row.run, row.at)
            at = clock.stamp()
            paying = charge.entered if entering is None else find(charge.listed, entering) >= 0
            self._add(db, cohort, charge, run, at, paying)
        return self._voucher(cohort.id, charge, run, at)

    def keep_voucher(self, cohort: bytes, ours: bytes, theirs: bytes) -> None:
        """Store the other party's voucher with the entry for which we gave `ours`."""
        with self._database.write() as db:
            entry = _at(cohort, ours[:_RUN_BYTES])
            db.execute(sa.update(ledger).where(entry).values(voucher=theirs))

    def hand_back(self, cohort: bytes, known: Collection[bytes]) -> Iterator[LedgerPart]:
        """The entries that the other party vouched for, but for those whose ids are `known`."""
        vouched = sa.select(ledger).where(ledger.c.cohort == cohort, ledger.c.voucher.is_not(None))
        with self._database.read() as db:
            lost = [row for row in db.execute(vouched) if row.voucher[:_RUN_BYTES] not in known]
        for row in lost:
            with self._database.read() as db:
                charge = self._charge(db, row)
            for start in range(0, len(charge.people), _PART_BYTES):
                yield LedgerPart(people=charge.people[start : start + _PART_BYTES])
            ours = self._voucher(cohort, charge, row.run, row.at)
            yield LedgerPart(entry=_entry(row), your_voucher=row.voucher, my_voucher=ours)

    def take_back(self, cohort: StoredCohort, parts: Iterable[LedgerPart]) -> None:
        """Add what the other party hands back, as far as we once vouched for it."""
        people = bytearray()
        for part in parts:
            people += part.people
            if len(people) > MAX_ROWS * _LISTED.itemsize:
                raise CheckFailedError("message")
            if part.HasField("entry"):
                charge = Charge(part.entry.job, _cost(part.entry), bytes(people))
                self._take_back(cohort, charge, part.your_voucher, part.my_voucher)
                people.clear()

    def post(self, cohort: bytes, before: int = 2**62) -> bool:
        """Post a part of the oldest unposted entry, if it is from `before` that stamp.

        False if there is none, or so few are unposted that they can stay.
        """
        with self._database.read() as db:
            rows = _unposted(db, cohort)
            people = sum(row.unposted for row in rows)
            are_few = people <= _UNPOSTED_PEOPLE and len(rows) <= _UNPOSTED_LISTS
            if are_few or rows[0].at >= before:
                return False
            charge, end = self._charge(db, rows[0]), rows[0].unposted
        part = slice(max(end - _ROWS_AT_ONCE, 0), end)
        still = sa.update(ledger).where(_at(cohort, rows[0].run), ledger.c.unposted == end)
        with self._database.write() as db:
            keys = locate(self._vault, cohort, charge.listed[part])  # raises once it is erased
            if db.execute(still.values(unposted=part.start)).rowcount:
                accounts = self._read(db, cohort, keys)
                limits.add(accounts, charge.cost, charge.entered[part])
                self._write(db, cohort, keys, accounts)
        return True

    def _post_all(self, cohorts: Iterable[StoredCohort]) -> float:
        settled = clock.micros(now()) - _SETTLING_SECONDS * 10**6
        posted = [self.post(one.id, settled) for one in list(cohorts) if one.state != "expired"]
        return _BETWEEN_PARTS_SECONDS if any(posted) else _SETTLING_SECONDS

    def _take_back(self, cohort: StoredCohort, charge: Charge, ours: bytes, theirs: bytes) -> None:
        run = ours[:_RUN_BYTES]
        at = int.from_bytes(ours[_RUN_BYTES : _RUN_BYTES + _TIME_BYTES])
        peer, name = Caller("the other party"), cohort.terms.name
        genuine = hmac.compare_digest(ours, self._voucher(cohort.id, charge, run, at))
        if not genuine or charge.cost.kind not in KINDS:  # or it could hold the digest's spaces
            self._log.count(peer, "reject ledger entry", 1, cohort=name)
            return
        with self._database.write() as db:
            entry = _at(cohort.id, run)
            if cohort.state != "expired" and not db.scalar(sa.select(sa.exists().where(entry))):
                self._add(db, cohort, charge, run, at, must_pay=None)
                voucher = theirs[:VOUCHER_BYTES]
                db.execute(sa.update(ledger).where(entry).values(exposed=True, voucher=voucher))
                self._log.add(db, peer, "add to ledger", cohort=name, job=charge.job)

    def _add(
        self,
        db: sa.Connection,
        cohort: StoredCohort,
        charge: Charge,
        run: bytes,
        at: int,
        must_pay: Mask | None,
    ) -> None:
        cost, accounts = charge.cost, self._accounts(db, cohort.id, charge.listed)
        usable = self._with_part_set_aside(db, cohort, charge.listed, cost, accounts.copy())
        if must_pay is not None and not limits.can_pay(cohort.terms, usable, cost)[must_pay].all():
            raise Refusal(
                "budget",
                f"Another run has used privacy budget or attempts in cohort {cohort.terms.name} "
                "that this one needs. Start a new job.",
            )
        limits.add(accounts, cost, charge.entered)
        highest = self._read(db, cohort.id, [_HIGHEST])
        for name in ACCOUNT.names or ():
            highest[name] = accounts[name].max(initial=highest[name][0])
        self._write(db, cohort.id, [_HIGHEST], highest)
        row = {"cohort": cohort.id, "run": run}
        paid = {"kind": cost.kind, "share": cost.amount, "exact": cost.exact, "exposed": False}
        entry = {"job": charge.job, "at": at, "people": int(charge.entered.sum()), "repeats": 0}
        entry["unposted"] = len(accounts)
        db.execute(sa.insert(ledger), row | paid | entry)
        box = self._vault.cohort_key(cohort.id).seal(charge.people, run)
        db.execute(sa.insert(ledger_lists), row | {"box": box})

    def _with_part_set_aside(
        self, db: sa.Connection, cohort: StoredCohort, listed: Bytes, cost: Cost, accounts: Accounts
    ) -> Accounts:
        if self._monitored_among and cost.kind != MONITORING and cost.budget != 0:
            limits.set_aside(cohort.terms, accounts, self._monitored_among(db, cohort, listed))
        return accounts

    def _accounts(self, db: sa.Connection, cohort: bytes, listed: Bytes) -> Accounts:
        accounts, stored = np.zeros(len(listed), ACCOUNT), schema.accounts.c
        if db.scalar(
            sa.select(sa.exists().where(stored.cohort == cohort, stored.person > _HIGHEST))
        ):
            for start in range(0, len(listed), _ROWS_AT_ONCE):
                part = slice(start, start + _ROWS_AT_ONCE)
                accounts[part] = self._read(db, cohort, locate(self._vault, cohort, listed[part]))
        for row in _unposted(db, cohort):
            paid = self._charge(db, row)
            theirs, entered = paid.listed[: row.unposted], paid.entered[: row.unposted]
            if np.array_equal(theirs.view(np.uint64), listed.view(np.uint64)):
                limits.add(accounts, paid.cost, entered)
            else:
                places = find(listed, theirs)
                found = accounts[places >= 0]
                limits.add(found, paid.cost, entered[places[places >= 0]])
                accounts[places >= 0] = found
        return accounts

    def _read(self, db: sa.Connection, cohort: bytes, people: list[bytes]) -> Accounts:
        found = self._database.look_up(db, _ACCOUNTS, cohort, people)
        # An account that is missing, or older than its last figures, has used none of them.
        stored = [found.get(one, b"").ljust(ACCOUNT.itemsize, b"\0") for one in people]
        return np.frombuffer(bytearray().join(stored), ACCOUNT)

    def _write(
        self, db: sa.Connection, cohort: bytes, people: list[bytes], accounts: Accounts
    ) -> None:
        stored = accounts.view(f"V{ACCOUNT.itemsize}").tolist()
        rows = [
            {"cohort": cohort, "person": person, "account": account}
            for person, account in zip(people, stored, strict=True)
        ]
        self._put_accounts(db, rows)

    def _charge(self, db: sa.Connection, row: Any) -> Charge:
        here = (ledger_lists.c.cohort == row.cohort, ledger_lists.c.run == row.run)
        key = self._vault.cohort_key(row.cohort)
        box = db.execute(sa.select(ledger_lists.c.box).where(*here)).scalar_one()
        return Charge(row.job, _cost(_entry(row)), key.open(box, row.run))

    def _voucher(self, cohort: bytes, charge: Charge, run: bytes, at: int) -> bytes:
        head, key = run + at.to_bytes(_TIME_BYTES), self._vault.cohort_key(cohort).derive(b"ledger")
        return head + hmac.digest(key, head + charge.digest, "sha256")


def _at(cohort: bytes, run: bytes) -> sa.ColumnElement[bool]:
    return (ledger.c.cohort == cohort) & (ledger.c.run == run)


def _of(cohort: bytes, job: str) -> sa.ColumnElement[bool]:
    return (ledger.c.cohort == cohort) & (ledger.c.job == job)


def _unposted(db: sa.Connection, cohort: bytes) -> Sequence[Any]:
    query = sa.select(ledger).where(ledger.c.cohort == cohort, ledger.c.unposted > 0)
    return db.execute(query.order_by(ledger.c.at)).all()


def _repeatable(db: sa.Connection, cohort: bytes, job: str) -> Any:
    """The job's latest entry, if a run may be repeated under it."""
    row = db.execute(sa.select(ledger).where(_of(cohort, job)).order_by(ledger.c.at.desc())).first()
    if row is None or row.exposed:
        return None
    # Or a modeler could use up a period's budget by breaking off its audit.
    return row if row.repeats < _REPEATS or row.kind == MONITORING else None


def _entry(row: Any) -> LedgerEntry:
    return LedgerEntry(
        run=row.run,
        job=row.job,
        kind=row.kind,
        amount=row.share,
        exact=row.exact,
        at=clock.timestamp(row.at),
        people=row.people,
    )


def _cost(entry: LedgerEntry) -> Cost:
    return Cost(entry.kind, entry.amount / WHOLE_BUDGET, entry.exact)
