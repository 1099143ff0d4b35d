"""The modeler's log of the decisions that it signed, for each cohort that may audit them.

A decision is stored in two places. Its person's row holds it under that person's key, so it goes
when they withdraw. Its batch holds only dates, which is how an audit can still say how many went.
Both also show their day since 1970, so that an audit reads its own period alone. In rows of earlier
releases the day is 0, and every audit reads those.
"""

import secrets
import threading
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from itertools import compress, groupby
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from blindfair import cells
from blindfair.audit.report import LogGap
from blindfair.audit.source import MAX_JOB_CATEGORIES
from blindfair.crypto.shares import KEY, handle
from blindfair.errors import InputError
from blindfair_services.cohorts.shares import Bytes, Shares
from blindfair_services.cohorts.store import Cohorts
from blindfair_services.decisions import log_gaps
from blindfair_services.decisions.decision_queue import DecisionQueue
from blindfair_services.runtime import clock, schema
from blindfair_services.runtime.database import Database

NO_JOB_CATEGORY = "No job category"

batches = sa.Table(
    "decision_batches",
    schema.metadata,
    sa.Column("cohort", sa.LargeBinary, primary_key=True),
    sa.Column("source", sa.Text, primary_key=True),
    sa.Column("id", sa.BigInteger, primary_key=True),
    sa.Column("job_category", sa.LargeBinary, nullable=False),  # sealed under the cohort's key
    sa.Column("dates", sa.LargeBinary, nullable=False),
    sa.Column("day", sa.Integer, nullable=False, server_default="0"),
    sa.Index("batches_by_day", "cohort", "source", "day"),
    info=schema.ERASED_WITH_COHORT,
)
decisions = sa.Table(
    "decisions",
    schema.metadata,
    sa.Column("cohort", sa.LargeBinary, primary_key=True),
    sa.Column("subject", sa.LargeBinary, primary_key=True),  # blinded
    sa.Column("box", sa.LargeBinary, primary_key=True),  # a sealed _ENTRY
    sa.Column("day", sa.Integer, nullable=False, server_default="0"),
    sa.Index("decisions_by_day", "cohort", "day"),
    info=schema.ERASED_WITH_PERSON,
    sqlite_with_rowid=False,
)
_DAY = 86_400 * 10**6
_ENTRY = np.dtype([("batch", "<i8"), ("date", "<i8"), ("favourable", "?"), ("outside", "?")])


_Days = list[tuple[int, int]]  # spans, each with its first and last day


def certificate_source(digest: str) -> str:
    return f"certificate {digest}"


def system_source(name: str) -> str:
    return f"system {cells.key(name)}"


class Entry(NamedTuple):
    subject: str
    date: int
    favourable: bool
    job_category: str = ""
    outside_schema: bool = False


@dataclass(frozen=True, repr=False)
class Logged:
    """Some sources' decisions in a period, the earliest first."""

    subjects: Bytes
    dates: NDArray[np.int64]
    jobs: NDArray[np.uint8]  # places in `job_categories`, or 0 if there are none
    favourable: NDArray[np.bool_]
    outside_schema: NDArray[np.bool_]
    job_categories: tuple[str, ...]
    withdrawn: int
    first: datetime  # of the whole log, whatever the period
    gaps: tuple[LogGap, ...]


class DecisionLog:
    def __init__(self, database: Database, cohorts: Cohorts, shares: Shares) -> None:
        self._database, self._cohorts, self._shares = database, cohorts, shares
        self.queue = DecisionQueue(database, self._copy)
        self._insert = database.bulk(database.insert(decisions))
        self._insert_batches = database.bulk(database.insert(batches))
        # Job categories known to be in the log, by cohort and source. Counting them reads all of
        # its batches, so that is done only for one that may be new.
        self._admitted: defaultdict[tuple[bytes, str], set[str]] = defaultdict(set)
        self._under_way: set[threading.Event] = set()

    @contextmanager
    def deciding(self) -> Iterator[None]:
        """Date and record decisions inside this block, so that no audit falls between the two."""
        done = threading.Event()
        self._under_way.add(done)
        try:
            yield
        finally:
            self._under_way.discard(done)
            done.set()

    def record(
        self, db: sa.Connection, cohorts: Sequence[bytes], source: str, entries: list[Entry]
    ) -> None:
        """Log the decisions for all these cohorts, with a single write."""
        if len(cohorts) > 1:
            self.queue.put(db, cohorts, source, entries)
        elif cohorts:
            self._add(db, cohorts[0], source, entries)

    def check_job_categories(
        self, db: sa.Connection, cohort: bytes, source: str, names: Iterable[str]
    ) -> None:
        """Raise if these job categories would give the system too many."""
        jobs, logged = set(map(job_key, set(names))), self._admitted[cohort, source]
        if not jobs <= logged:
            ours = (batches.c.cohort == cohort, batches.c.source == source)
            sealed = db.scalars(sa.select(batches.c.job_category).where(*ours).distinct())
            logged |= set(
                map(job_key, map(self._database.vault.cohort_key(cohort).open_name, sealed))
            )
            if len(jobs | logged) > MAX_JOB_CATEGORIES:
                raise InputError(
                    f"A system may have {MAX_JOB_CATEGORIES} job categories. Merge some."
                )

    def latest(self, db: sa.Connection, cohort: bytes) -> int:
        """The date of the cohort's last decision, or 0."""
        dates = db.scalars(sa.select(batches.c.dates).where(batches.c.cohort == cohort))
        return int(np.frombuffer(b"".join(dates), "<i8").max(initial=0))

    def lacking(self, cohort: bytes, source: str, entries: Iterable[Entry]) -> list[Entry]:
        """The entries that were never recorded here, or were lost. Each is given once."""
        wanted = {
            (handle(cohort, one.subject), one.date, one.favourable, job_key(one.job_category)): one
            for one in entries
        }
        wanted_dates = np.unique([one.date for one in wanted.values()])
        days = _days(int(wanted_dates.min(initial=2**56)), int(wanted_dates.max(initial=0)))
        self.queue.catch_up(cohort)
        with self._database.read() as db:
            rows, dates = _batches(db, cohort, [source], days)
            subjects, logged = self._entries(db, cohort, days)
            withdrew = self._shares.erased_until(db, cohort, [key[0] for key in wanted])
        open_name = cache(self._database.vault.cohort_key(cohort).open_name)
        jobs = {row.id: job_key(open_name(row.job_category)) for row in rows}
        # A decision whose person withdrew has left nothing but its date.
        nameless = Counter(dates[np.isin(dates, wanted_dates)].tolist())
        for place in np.flatnonzero(np.isin(logged["date"], wanted_dates)):
            batch, date, favourable, _ = logged[place].tolist()
            if batch in jobs:
                wanted.pop((subjects[place].tobytes(), date, favourable, jobs[batch]), None)
                nameless[date] -= 1
        lacking = []
        for (subject, *_), entry in wanted.items():
            if subject in withdrew and nameless[entry.date] > 0:
                nameless[entry.date] -= 1
            else:
                lacking.append(entry)
        return lacking

    def has_open_gap(self, cohort: bytes, since: int, until: int) -> bool:
        with self._database.read() as db:
            return not all(gap.closed for gap in log_gaps.within(db, cohort, since, until))

    def read(self, cohort: bytes, sources: Sequence[str], since: int, until: int) -> Logged | None:
        """These sources' decisions in a period, or None if none was logged."""
        for done in list(self._under_way):
            done.wait()
        self.queue.catch_up(cohort)

        def in_period(dates: NDArray[np.int64]) -> NDArray[np.bool_]:
            return (since <= dates) & (dates < until)

        with self._database.read() as db:
            gaps = log_gaps.within(db, cohort, since, until)
            rows, dates = _batches(db, cohort, sources, _days(since, until))
            rows = [row for row in rows if in_period(np.frombuffer(row.dates, "<i8")).any()]
            if not rows:
                return None
            subjects, entries = self._entries(db, cohort, _days(since, until))
            first = _first_date(db, cohort, sources)
        ids = np.array([row.id for row in rows])
        wanted = np.flatnonzero(np.isin(entries["batch"], ids) & in_period(entries["date"]))
        wanted = wanted[np.argsort(entries["date"][wanted], kind="stable")]
        entries = entries[wanted]
        open_name = cache(self._database.vault.cohort_key(cohort).open_name)
        names, jobs = _places([open_name(row.job_category) for row in rows])
        return Logged(
            subjects=subjects[wanted],
            dates=entries["date"],
            jobs=jobs[np.searchsorted(ids, entries["batch"])],
            favourable=entries["favourable"],
            outside_schema=entries["outside"],
            job_categories=names,
            withdrawn=int(in_period(dates).sum()) - len(entries),
            first=clock.moment(first),
            gaps=gaps,
        )

    def _copy(self, db: sa.Connection, cohort: bytes, source: str, queued: list[Any]) -> None:
        self._add(db, cohort, source, list(map(Entry._make, queued)))

    def _add_batches(
        self, db: sa.Connection, cohort: bytes, source: str, made: list[Entry]
    ) -> NDArray[np.void]:
        """One for each `_batch_of`, by which `made` is sorted. Returns what people's rows hold."""
        key = self._database.vault.cohort_key(cohort)
        rows, parts = [], []
        for (job_category, day), batch in groupby(made, _batch_of):
            number = secrets.randbits(63)
            entries = np.array(
                [(number, e.date, e.favourable, e.outside_schema) for e in batch], _ENTRY
            )
            row = {"cohort": cohort, "source": source, "id": number, "day": day}
            row["job_category"] = key.seal_name(job_category)
            rows.append(row | {"dates": entries["date"].tobytes()})
            parts.append(entries)
        self._insert_batches(db, rows)
        return np.concatenate(parts)

    def _add(self, db: sa.Connection, cohort: bytes, source: str, made: list[Entry]) -> None:
        if (stored := self._cohorts.get(cohort)) is None or stored.state == "expired":
            return
        made = sorted(made, key=_batch_of)
        entries = self._add_batches(db, cohort, source, made)
        handles = [handle(cohort, entry.subject) for entry in made]
        # A decision that was queued or restored may be older than its person's withdrawal.
        erased = self._shares.erased_until(db, cohort, handles)
        kept = [erased.get(one, 0) < entry.date for one, entry in zip(handles, made, strict=True)]
        entries, handles = entries[kept], list(compress(handles, kept))
        if not handles:
            return
        vault = self._database.vault
        plain = entries.view(np.uint8).reshape(len(entries), -1)
        boxes = vault.people(cohort).seal(self._shares.slots(db, cohort, handles), plain)
        blinded = vault.cohort_key(cohort).blind_each(handles)
        rows = [
            {"cohort": cohort, "subject": one, "box": box.tobytes(), "day": date // _DAY}
            for one, box, date in zip(blinded, boxes, entries["date"].tolist(), strict=True)
        ]
        self._insert(db, rows)

    def _entries(
        self, db: sa.Connection, cohort: bytes, days: _Days
    ) -> tuple[Bytes, NDArray[np.void]]:
        """Those of these days that can still be opened, with their subjects."""
        query = sa.select(decisions.c.subject, decisions.c.box).where(decisions.c.cohort == cohort)
        blinded, sealed = bytearray(), bytearray()
        for span in days:
            those = query.where(decisions.c.day.between(*span))
            for subject, box in db.execution_options(yield_per=10_000).execute(those):
                blinded += subject
                sealed += box
        if not blinded:
            return np.zeros((0, KEY), np.uint8), np.zeros(0, _ENTRY)
        vault = self._database.vault
        handles = np.frombuffer(vault.cohort_key(cohort).unblind(bytes(blinded)), np.uint8)
        subjects = handles.reshape(-1, KEY)
        boxes = np.frombuffer(sealed, np.uint8).reshape(len(subjects), -1)
        plain, alive = vault.people(cohort).open(boxes)
        return subjects[alive], np.ascontiguousarray(plain[alive]).view(_ENTRY)[:, 0]


def job_key(name: str | None) -> str:
    return cells.key(name or NO_JOB_CATEGORY)


def _batch_of(entry: Entry) -> tuple[str, int]:
    return entry.job_category, entry.date // _DAY


def _days(since: int, until: int) -> _Days:
    return [(0, 0), (max(since // _DAY, 1), until // _DAY)]


def _batches(
    db: sa.Connection, cohort: bytes, sources: Sequence[str], days: _Days
) -> tuple[Sequence[Any], NDArray[np.int64]]:
    """Those of these days in the order of their ids, and the dates of all their decisions."""
    ours = sa.select(batches).where(batches.c.cohort == cohort, batches.c.source.in_(sources))
    rows = [row for span in days for row in db.execute(ours.where(batches.c.day.between(*span)))]
    rows.sort(key=lambda row: row.id)
    return rows, np.frombuffer(b"".join(row.dates for row in rows), "<i8")


def _first_date(db: sa.Connection, cohort: bytes, sources: Sequence[str]) -> int:
    ours = (batches.c.cohort == cohort, batches.c.source.in_(sources), batches.c.day > 0)
    first = (db.scalar(sa.select(sa.func.min(batches.c.day)).where(*ours)) or 0) * _DAY
    return int(_batches(db, cohort, sources, _days(first, first))[1].min())


def _places(names: list[str]) -> tuple[tuple[str, ...], NDArray[np.uint8]]:
    """The different job categories, if any is named, and the place of each name among them."""
    spellings = {job_key(name): name or NO_JOB_CATEGORY for name in sorted(names)}
    keys = sorted(spellings)
    places = np.array([keys.index(job_key(name)) for name in names], np.uint8)
    return tuple(spellings[key] for key in keys) if any(names) else (), places
