"""One party's stored shares. A row is a person's latest change: a share, or a withdrawal.

A share is sealed under the person's own key, which a withdrawal destroys. The row is found by the
first byte of the subject, which keeps neighbours together on the disk, and the blinded subject.
"""

from collections.abc import Callable, Iterator, Sequence
from datetime import timedelta
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from blindfair.crypto.shares import KEY
from blindfair.documents.terms import Purpose, purpose_mask
from blindfair.record import now
from blindfair.v1.peer_pb2 import ShareUpdate
from blindfair_services.cohorts.records import Records, layout
from blindfair_services.cohorts.store import StoredCohort
from blindfair_services.runtime import clock, disk, schema
from blindfair_services.runtime.database import Database
from blindfair_services.runtime.person_keys import HEADER, Bytes, Slots, headers
from blindfair_services.runtime.schema import shares
from blindfair_services.runtime.vault import Vault

__all__ = [
    "Bytes",
    "Change",
    "Records",
    "Share",
    "Shares",
    "auditable_since",
    "by_subject",
    "erase_lapsed",
    "last_change",
    "locate",
]

_RECALLED_ROWS = 5000
_PAGE_BYTES = 1 << 20
_FIRST_BYTES = 256
_LOOKED_UP_ROWS = 8192
_READ_AHEAD_PEOPLE = 1 << 17
_LOOKUP_COST = 4  # finding one row takes about as long as reading this many in order
_LAPSED_ROWS = 2000
_COLUMNS = shares.c.keys()
_AUDIT = purpose_mask(["audit"])

_STAMPS = "SELECT person, stamp FROM shares WHERE cohort = {} AND person"
_SLOTS = "SELECT person, slot FROM shares WHERE cohort = {} AND slot IS NOT NULL AND person"
_WITHDRAWN = (
    f"SELECT person, CASE WHEN withdrawn_at = stamp THEN {2**62} ELSE withdrawn_at END "
    "FROM shares WHERE cohort = {} AND withdrawn_at IS NOT NULL AND person"
)


class Share(NamedTuple):
    subject: bytes
    purposes: int
    content: bytes | None  # fingerprint ‖ bits ‖ keys; None if the upload did not open


class Change(NamedTuple):
    """What a person last did."""

    state: str
    stamp: int
    purposes: int
    notice: str | None


class _Wanted(NamedTuple):
    cohort: bytes
    mask: int  # of the purpose
    since: int
    until: int
    box_bytes: int  # how much of each box


# A number of boxes, and those boxes joined. Each page's subjects follow those of the page before.
_Pages = Iterator[tuple[int, bytes]]


class Shares:
    def __init__(self, database: Database, keys_per_bit: int) -> None:
        self._database, self._vault, self._keys_per_bit = database, database.vault, keys_per_bit
        self._put_withdrawal = database.bulk(
            database.upsert(shares, newer="stamp", keep=["first_answered"])
        )
        # A restored party must still hear of a withdrawal that a new answer followed.
        insert = database.insert(shares)
        new, since = insert.excluded, shares.c.auditable_since
        kept = sa.case((new.auditable_since.is_not(None), sa.func.coalesce(since, new.stamp)))
        first = sa.func.coalesce(shares.c.first_answered, new.first_answered)
        replaced = {name: new[name] for name in ("stamp", "purposes", "slot", "notice", "box")}
        self._put = database.bulk(
            insert.on_conflict_do_update(
                index_elements=list(shares.primary_key),
                set_=replaced | {"auditable_since": kept, "first_answered": first},
                where=shares.c.stamp < new.stamp,
            )
        )
        self._put_slots = database.bulk(
            insert.on_conflict_do_update(
                index_elements=list(shares.primary_key), set_={"slot": insert.excluded.slot}
            )
        )
        cut = sa.func.substr(shares.c.box, 1, sa.bindparam("box_bytes", type_=sa.Integer))
        self._whole_page = _page_query(database.joined(shares.c.box))
        self._cut_page = _page_query(database.joined(cut))

    def put(
        self, db: sa.Connection, cohort: StoredCohort, new: Sequence[Share], stamps: Sequence[int]
    ) -> Slots:
        """Each replaces an earlier change, never a later one. Returns the people's slots."""
        people = _locate(self._vault, cohort.id, [share.subject for share in new])
        slots = self._find_slots(db, cohort.id, people)
        records = [share.subject + (share.content or b"") for share in new]
        boxes = self._vault.people(cohort.id).seal_each(slots, records)
        rows = [
            {
                "cohort": cohort.id,
                "person": person,
                "stamp": stamp,
                "purposes": share.purposes,
                "slot": slot,
                "notice": cohort.notice_version,
                "withdrawal": None,
                "withdrawn_at": None,
                "box": box if share.content else None,
                "auditable_since": stamp if share.purposes & _AUDIT else None,
                "first_answered": stamp if cohort.terms.monitoring else None,
            }
            for share, person, stamp, slot, box in zip(
                new, people, stamps, slots.tolist(), boxes, strict=True
            )
        ]
        self._put(db, rows)
        return slots

    def slots(self, db: sa.Connection, cohort: bytes, subjects: Sequence[bytes]) -> Slots:
        """The slots of these people's keys. Call this inside a write. Whoever has none gets one."""
        people = _locate(self._vault, cohort, subjects)
        slots = self._find_slots(db, cohort, people)
        rows = [
            _blank_row(cohort, person) | {"slot": slot}
            for person, slot in zip(people, slots.tolist(), strict=True)
        ]
        self._put_slots(db, rows)
        return slots

    def withdraw(self, db: sa.Connection, cohort: StoredCohort, update: ShareUpdate) -> bool:
        """Erase the person. False if this withdrawal, or something later, is known."""
        (person,) = _locate(self._vault, cohort.id, [update.subject])
        here = (shares.c.cohort == cohort.id, shares.c.person == person)
        earlier = db.execute(sa.select(shares.c.stamp, shares.c.slot).where(*here)).first()
        if earlier and earlier.stamp >= update.stamp:
            return False
        change = {
            "stamp": update.stamp,
            "withdrawal": update.withdrawal,
            "withdrawn_at": update.stamp,
        }
        self._put_withdrawal(db, [_blank_row(cohort.id, person) | change])
        _erase(self._database, db, cohort.id, {person: earlier.slot if earlier else None})
        return True

    def drop_unreadable(self, db: sa.Connection, update: ShareUpdate) -> None:
        """Our half of an upload whose other half does not open."""
        (person,) = _locate(self._vault, update.cohort, [update.subject])
        here = (shares.c.cohort == update.cohort, shares.c.person == person)
        same = sa.update(shares).where(*here, shares.c.stamp == update.stamp)
        db.execute(same.values(purposes=0, box=None, auditable_since=None))

    def latest(self, db: sa.Connection, cohort: bytes, subject: bytes) -> Change | None:
        (person,) = _locate(self._vault, cohort, [subject])
        here = (shares.c.cohort == cohort, shares.c.person == person)
        row = db.execute(sa.select(shares).where(*here)).first()
        if row is None or not row.stamp:
            return None
        state = "submitted" if row.box else "unreadable"
        if row.withdrawn_at == row.stamp:
            state = "withdrawn"
        elif not row.box and not row.notice:  # erased when its time was up
            state = "invited"
        return Change(state, row.stamp, row.purposes, row.notice)

    def erased_until(
        self, db: sa.Connection, cohort: bytes, subjects: Sequence[bytes]
    ) -> dict[bytes, int]:
        """When each person last withdrew, or the far future if they have not answered since."""
        people = _locate(self._vault, cohort, subjects)
        found = self._database.look_up(db, _WITHDRAWN, cohort, people)
        return {one: found[who] for one, who in zip(subjects, people, strict=True) if who in found}

    def withdrawals(self, cohort: bytes) -> Iterator[list[ShareUpdate]]:
        unblind = self._vault.cohort_key(cohort).unblind
        query = sa.select(shares.c.person, shares.c.withdrawn_at, shares.c.withdrawal).where(
            shares.c.cohort == cohort, shares.c.withdrawal.is_not(None)
        )
        with self._database.read() as db:
            for rows in db.execution_options(yield_per=_RECALLED_ROWS).execute(query).partitions():
                yield [
                    ShareUpdate(
                        cohort=cohort, subject=unblind(who[-KEY:]), stamp=at, withdrawal=mac
                    )
                    for who, at, mac in rows
                ]

    def count(self, cohort: bytes, purpose: Purpose | None = None, until: int = 2**62) -> int:
        """How many people's answers are here, for any `purpose` or one, up to the stamp `until`."""
        query = sa.select(sa.func.count()).where(shares.c.stamp <= until)
        if purpose:  # the index alone answers this
            agreed = shares.c.purposes.bitwise_and(purpose_mask([purpose])) != 0
            query = query.where(*_answers(cohort), agreed)
        else:
            query = query.where(shares.c.cohort == cohort, shares.c.box.is_not(None))
        with self._database.read() as db:
            return db.scalar(query) or 0

    def load(
        self,
        cohort: StoredCohort,
        purpose: Purpose,
        *,
        among: Bytes | None = None,
        keys: bool = False,
        until: int = 2**62,
    ) -> Records:
        """Of those who agreed to `purpose`, ordered by subject: an order that says nothing.

        Given `among`, the subjects that are needed, time and memory grow with their number alone,
        and others may or may not be returned too. `keys` says whether the records have their keys,
        and `until` is the stamp of the last submission to take.
        """
        bits, people = cohort.terms.answer_bits, self._vault.people(cohort.id)
        width = layout(bits, bits * self._keys_per_bit * KEY if keys else 0).itemsize
        wanted = _Wanted(
            cohort.id, purpose_mask([purpose]), _kept_from(cohort), until, HEADER.itemsize + width
        )
        if among is not None and _LOOKUP_COST * len(among) >= people.capacity:
            among = None
        rows, slots, filled = np.empty((0, width), np.uint8), [np.empty(0, np.uint32)], 0
        with self._database.read() as db:
            pages = self._scan(db, wanted, keys) if among is None else self._find(db, wanted, among)
            for count, joined in pages:
                if len(joined) != count * wanted.box_bytes:
                    raise disk.mismatch()
                if not len(rows):  # room for all in this snapshot; what stays untouched is free
                    room = people.capacity if among is None else len(among)
                    rows = np.empty((room, width), np.uint8)
                page = np.frombuffer(joined, np.uint8).reshape(count, wanted.box_bytes)
                opened, alive = people.open(page)
                order = by_subject(Records(opened, bits).subjects)
                order = order[alive[order]]
                opened.take(order, axis=0, out=rows[filled : filled + len(order)], mode="clip")
                slots.append(headers(page)["slot"][order])
                filled += len(order)
        return Records(rows[:filled], bits, np.concatenate(slots))

    def load_ahead(self, cohort: StoredCohort, purpose: Purpose) -> Callable[..., Records]:
        """`load` with keys, for an `among` that is yet to come and likely to name most people.

        A small cohort is read whole at once, while the other party is still making that list.
        """
        load = partial(self.load, cohort, purpose, keys=True)
        if self._vault.people(cohort.id).capacity > _READ_AHEAD_PEOPLE:
            return load
        everyone = load()
        return lambda among: everyone

    def _scan(self, db: sa.Connection, wanted: _Wanted, keys: bool) -> _Pages:
        query = self._whole_page if keys else self._cut_page
        for start, end in _pages(self._vault.people(wanted.cohort).capacity * wanted.box_bytes):
            count, joined = db.execute(query, wanted._asdict() | {"start": start, "end": end}).one()
            yield count, joined or b""

    def _find(self, db: sa.Connection, wanted: _Wanted, among: Bytes) -> _Pages:
        query = (
            f"SELECT person, box FROM shares WHERE cohort = {{}} AND purposes & {wanted.mask} != 0 "
            f"AND stamp BETWEEN {wanted.since} AND {wanted.until} AND person"
        )
        among = among[by_subject(among)]
        among = among[np.append(True, (among[1:] != among[:-1]).any(axis=1))[: len(among)]]
        for start in range(0, len(among), _LOOKED_UP_ROWS):
            people = locate(self._vault, wanted.cohort, among[start : start + _LOOKED_UP_ROWS])
            boxes = self._database.look_up(db, query, wanted.cohort, people).values()
            yield len(boxes), b"".join([box[: wanted.box_bytes] for box in boxes])

    def _find_slots(self, db: sa.Connection, cohort: bytes, people: list[bytes]) -> Slots:
        keys, known = self._vault.people(cohort), self._database.look_up(db, _SLOTS, cohort, people)
        if known:  # a database that is older than the vault can name a destroyed key
            alive = keys.alive(np.fromiter(known.values(), np.uint32))
            known = {who: known[who] for who, exists in zip(known, alive, strict=True) if exists}
        new = [person for person in dict.fromkeys(people) if person not in known]
        known.update(zip(new, keys.allocate(len(new)).tolist(), strict=True))
        return np.array([known[person] for person in people], np.uint32)


def last_change(database: Database, cohort: bytes, subjects: Sequence[bytes]) -> int:
    """The stamp of the latest submission or withdrawal by any of these people, or 0."""
    people = _locate(database.vault, cohort, subjects)
    with database.read() as db:
        return max(database.look_up(db, _STAMPS, cohort, people).values(), default=0)


def erase_lapsed(database: Database, cohort: StoredCohort) -> int:
    """Erase some of the people whose answers have had their time. Returns how many."""
    query = sa.select(shares.c.person, shares.c.slot).where(
        *_answers(cohort.id), shares.c.stamp < _kept_from(cohort)
    )
    with database.read() as db:
        if not db.execute(query.limit(1)).first():
            return 0
    with database.write() as db:
        slots = {row.person: row.slot for row in db.execute(query.limit(_LAPSED_ROWS))}
        # The stamp stays, or the upload could be sent once more.
        blank = dict.fromkeys(("slot", "notice", "box", "auditable_since")) | {"purposes": 0}
        theirs = (shares.c.cohort == cohort.id, shares.c.person.in_(list(slots)))
        db.execute(sa.update(shares).where(*theirs).values(blank))
        _erase(database, db, cohort.id, slots)
    return len(slots)


def auditable_since(database: Database, cohort: bytes, subject: bytes) -> int | None:
    """From when the person has, without a break, had answers here that audits may count."""
    (person,) = _locate(database.vault, cohort, [subject])
    here = (shares.c.cohort == cohort, shares.c.person == person)
    with database.read() as db:
        since: int | None = db.scalar(sa.select(shares.c.auditable_since).where(*here))
    return since


def locate(vault: Vault, cohort: bytes, subjects: Bytes) -> list[bytes]:
    """The keys by which the database finds these people."""
    blinded = np.frombuffer(vault.cohort_key(cohort).blind(subjects.tobytes()), np.uint8)
    keys = np.column_stack([subjects[:, 0], blinded.reshape(-1, KEY)])
    people: list[bytes] = keys.view(f"V{1 + KEY}")[:, 0].tolist()
    return people


def _locate(vault: Vault, cohort: bytes, subjects: Sequence[bytes]) -> list[bytes]:
    return locate(vault, cohort, np.frombuffer(b"".join(subjects), np.uint8).reshape(-1, KEY))


def _erase(
    database: Database, db: sa.Connection, cohort: bytes, slots: dict[bytes, int | None]
) -> None:
    """Destroy the key of each person in `slots`, and whatever else is stored about them."""
    for slot in slots.values():
        if slot is not None:
            database.destroy_person_key(db, cohort, slot)
    blinded = [person[-KEY:] for person in slots]
    for table in schema.marked(schema.ERASED_WITH_PERSON):
        theirs = (table.c.cohort == cohort, table.c.subject.in_(blinded))
        db.execute(sa.delete(table).where(*theirs))


def _blank_row(cohort: bytes, person: bytes) -> dict[str, object]:
    blanks = dict.fromkeys(_COLUMNS)
    return blanks | {"cohort": cohort, "person": person, "stamp": 0, "purposes": 0}


def _answers(cohort: bytes) -> tuple[sa.ColumnElement[bool], ...]:
    """The rows that the index by time holds: uploads, whether or not they opened."""
    return shares.c.cohort == cohort, shares.c.notice.is_not(None)


def _kept_from(cohort: StoredCohort) -> int:
    """The stamp of the oldest answers that may still be kept."""
    days = cohort.terms.retention_days
    return clock.micros(now() - timedelta(days=days)) if days else 0


def _page_query(boxes: sa.ColumnElement[bytes]) -> sa.Select[int, bytes]:
    return sa.select(sa.func.count(), boxes).where(
        shares.c.cohort == sa.bindparam("cohort"),
        shares.c.person >= sa.bindparam("start"),
        shares.c.person < sa.bindparam("end"),
        shares.c.purposes.bitwise_and(sa.bindparam("mask")) != 0,
        shares.c.stamp.between(sa.bindparam("since"), sa.bindparam("until")),
    )


def _pages(total_bytes: int) -> Iterator[tuple[bytes, bytes]]:
    """Ranges of the subject's first byte, each with about a page of the total."""
    count = min(total_bytes // _PAGE_BYTES + 1, _FIRST_BYTES)
    starts = [bytes([_FIRST_BYTES * page // count]) for page in range(count)]
    return pairwise([*starts, b"\xff" * (2 * KEY)])


def by_subject(subjects: Bytes) -> NDArray[np.intp]:
    high, low = subjects.view(">u8").astype(np.uint64).T
    order = np.argsort(high)
    has_ties = not np.diff(high[order]).all()
    return np.lexsort((low, high)) if has_ties else order
