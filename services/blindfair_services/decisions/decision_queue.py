"""Decisions that several cohorts may audit, on their way into each one's log.

A cohort's log is sealed under its own people's keys, so each needs its own copy of a decision. The
caller waits for one row here instead, and the copies are made in bulk when the daemon is idle.
The rows name people, so they are sealed under a key that is destroyed with the last of them.
"""

import json
import secrets
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any

import sqlalchemy as sa

from blindfair_services.runtime import schema
from blindfair_services.runtime.background import BackgroundTask
from blindfair_services.runtime.database import Database

queue = sa.Table(
    "decision_queue",
    schema.metadata,
    sa.Column("id", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("key", sa.Text, nullable=False),  # its name in the vault
    sa.Column("box", sa.LargeBinary, nullable=False),
)
# How far each cohort's log has taken the rows that are still in the queue.
cursors = sa.Table(
    "decision_queue_cursors",
    schema.metadata,
    sa.Column("cohort", sa.LargeBinary, primary_key=True),
    sa.Column("copied", sa.BigInteger, nullable=False),
)
_LAST = sa.select(sa.func.coalesce(sa.func.max(queue.c.id), 0))
_PUT = sa.insert(queue).values(id=_LAST.scalar_subquery() + 1)

_IDLE_SECONDS = 1
_LONGEST_WAIT_SECONDS = 60
_STEP_ROWS, _STEP_BYTES = 500, 1 << 20
_STEP_DECISIONS = 250  # new decisions wait for one cohort's copy of about so many
_PAUSE_FACTOR = 4  # while decisions keep coming, copying takes a fifth of the time

Copy = Callable[[sa.Connection, bytes, str, list[Any]], None]  # cohort, source and decisions


class DecisionQueue:
    def __init__(self, database: Database, copy: Copy) -> None:
        self._database, self._copy = database, copy
        self._key_name = ""  # drawn by the first row that needs it
        self._first_put = self._last_put = 0.0
        self._stepping = threading.Lock()
        self.background = BackgroundTask("decision log", self._empty_when_idle)

    def put(
        self, db: sa.Connection, cohorts: Sequence[bytes], source: str, decisions: Sequence[object]
    ) -> None:
        """`decisions` are JSON values, which `copy` gets back for each cohort exactly once."""
        self._last_put = time.monotonic()
        if not self._key_name:
            self._key_name, self._first_put = f"queue-{secrets.token_hex(8)}", self._last_put
            self.background.wake()
        content = json.dumps([b"".join(cohorts).hex(" ", 16), source, decisions]).encode()
        box = self._database.vault.create(b"", self._key_name).seal(content)
        db.execute(_PUT, {"key": self._key_name, "box": box})

    def catch_up(self, cohort: bytes) -> None:
        """Bring one cohort's log up to date."""
        with self._database.read() as db:
            last = db.scalar(_LAST) or 0
        while self._step(last, cohort):
            pass

    def empty(self) -> None:
        """Copy and erase all that waits now. Only one thread may call this."""
        with self._database.write() as db:  # so that no row is half stored under the old key
            self._key_name, last = "", db.scalar(_LAST) or 0
        while self._step(last, None) not in (0, last):
            pass

    def _empty_when_idle(self) -> float | None:
        due = min(self._last_put + _IDLE_SECONDS, self._first_put + _LONGEST_WAIT_SECONDS)
        if self._key_name and (pause := due - time.monotonic()) > 0:
            return pause
        self.empty()
        return None

    def _step(self, last: int, only: bytes | None) -> int:
        """Copy the oldest rows up to `last`, to one cohort or all. Returns the last id, or 0."""
        with self._stepping:
            with self._database.read() as db:
                copied = {row.cohort: row.copied for row in db.execute(sa.select(cursors))}
                rows = _oldest(db, copied.get(only, 0), last)
            waiting: dict[bytes, dict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))
            end = count = 0
            for end, key_name, box in rows:
                # A database that is older than the vault can name a destroyed key.
                if key := self._database.vault.key(b"", key_name):
                    cohorts, source, decisions = json.loads(key.open(box))
                    for cohort in map(bytes.fromhex, cohorts.split()):
                        if only in (None, cohort) and copied.get(cohort, 0) < end:
                            waiting[cohort][source] += decisions
                    if (count := count + len(decisions)) >= _STEP_DECISIONS:
                        break
            for cohort in [only] if only and end else waiting:
                start = time.monotonic()
                with self._database.write() as db:
                    for source, decisions in waiting[cohort].items():
                        self._copy(db, cohort, source, decisions)
                    db.execute(self._database.upsert(cursors), {"cohort": cohort, "copied": end})
                if not only:
                    self._give_way(time.monotonic() - start)
            if end and not only:
                self._erase(end)
            return end

    def _give_way(self, worked: float) -> None:
        """Always pause a little, since the database's lock favours whoever just held it."""
        busy = self._key_name and time.monotonic() - self._last_put < _IDLE_SECONDS
        time.sleep(min(_PAUSE_FACTOR * worked, _IDLE_SECONDS) if busy else 0.0005)

    def _erase(self, end: int) -> None:
        with self._database.write() as db:
            names = set(db.scalars(sa.select(queue.c.key).where(queue.c.id <= end)))
            db.execute(sa.delete(queue).where(queue.c.id <= end))
            db.execute(sa.delete(cursors).where(cursors.c.copied <= end))
            # The rows under one key follow one another.
            in_use = db.scalar(sa.select(queue.c.key).order_by(queue.c.id).limit(1))
            for name in names - {in_use}:
                self._database.destroy_key(db, b"", name)


def _oldest(db: sa.Connection, after: int, last: int) -> Sequence[Any]:
    sizes = db.execute(
        sa.select(queue.c.id, sa.func.length(queue.c.box))
        .where(queue.c.id > after, queue.c.id <= last)
        .order_by(queue.c.id)
        .limit(_STEP_ROWS)
    ).all()
    if not sizes:
        return []
    fitting = sum(total <= _STEP_BYTES for total in accumulate(size for _, size in sizes))
    end = sizes[max(fitting - 1, 0)].id
    query = sa.select(queue).where(queue.c.id > after, queue.c.id <= end)
    return db.execute(query.order_by(queue.c.id)).all()
