"""A daemon's own SQLite or PostgreSQL database. A write is durable when its block ends."""

import binascii
import os
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from operator import itemgetter
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from blindfair.errors import UnavailableError
from blindfair_services.runtime import engines, last_write, restored, upgrade
from blindfair_services.runtime.fair_lock import FairLock
from blindfair_services.runtime.home import Home
from blindfair_services.runtime.last_write import LastWrite, write_counts
from blindfair_services.runtime.upgrade import OWNER
from blindfair_services.runtime.vault import Vault

_TURN_SECONDS = 60
_LOOKUP_ROWS = 1000

# Keys whose rows are deleted, and that may still be in the vault: a named key, or a person's slot.
doomed_keys = sa.Table(
    "doomed_keys",
    sa.MetaData(),
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("cohort", sa.LargeBinary, nullable=False),
    sa.Column("name", sa.Text),
    sa.Column("slot", sa.BigInteger),
)


class _Hexadecimal(sa.TypeDecorator[bytes]):
    impl = sa.Text
    cache_ok = True

    def process_result_value(self, value: str | None, dialect: sa.Dialect) -> bytes | None:
        return None if value is None else binascii.a2b_hex(value)


class Database:
    def __init__(self, home: Home, *, accept_loss: bool = False) -> None:
        """Bring the schema up to date, and refuse a database that is another party's.

        One that lacks what this home last wrote is refused too, unless `accept_loss` is set.
        """
        self.party = home.party
        self.vault = Vault(home.vault_folder)
        upgrade.fetch_misplaced(home)
        if not accept_loss:
            last_write.check_file(home)
        elif home.party == "modeler":
            restored.mark(home.vault_folder)
        self._engine = engines.connect(home.database)
        self._writing = FairLock()  # one writer, so a check and its write cannot be parted
        self._destroying = threading.Lock()
        self._thread = threading.local()
        self.is_sqlite = self._engine.dialect.name == "sqlite"
        self._last = LastWrite(os.urandom(16), 0)
        self._put_count = self.bulk(self.upsert(write_counts))
        earlier = LastWrite.load(self.vault.folder)
        try:
            with self.write() as db:
                if not accept_loss:
                    last_write.check(db, home, earlier)
                upgrade.bring_up_to_date(db, home, self.vault)
                if accept_loss or not earlier:
                    self._count_write(db)
        except BaseException:
            self.close()
            raise
        if home.party != "coordinator":
            with engines.plain_errors(home.party):
                upgrade.scrub_once(self._engine)

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        """One consistent snapshot."""
        with engines.plain_errors(self.party), self._engine.connect() as db:
            yield db

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        """One transaction. A write inside another becomes part of it."""
        if outer := getattr(self._thread, "db", None):
            yield outer
            return
        with self._turn():
            self._thread.doomed = False
            with self._transaction() as db:
                before = self._changes(db) if self.is_sqlite else 0
                yield db
                if changed := self._changes(db) > before:
                    self._count_write(db)
            if changed:
                with suppress(OSError):  # the write stands, and the vault's copy may lag
                    self._last.save(self.vault.folder)
        if self._thread.doomed:
            self.destroy_doomed_keys()

    def destroy_key(self, db: sa.Connection, cohort: bytes, name: str) -> None:
        """Destroy a key as this write ends, if it succeeds.

        After a crash, the next start does it.
        """
        db.execute(sa.insert(doomed_keys), {"cohort": cohort, "name": name})
        self._thread.doomed = True

    def destroy_person_key(self, db: sa.Connection, cohort: bytes, slot: int) -> None:
        db.execute(sa.insert(doomed_keys), {"cohort": cohort, "slot": slot})
        self._thread.doomed = True

    def destroy_doomed_keys(self) -> None:
        with self._destroying:
            with self.read() as db:
                doomed = db.execute(sa.select(doomed_keys)).all()
            if not doomed:
                return
            slots = defaultdict(list)
            with self.vault.locked():
                for key in doomed:
                    if key.name:
                        self.vault.destroy(key.cohort, key.name)
                    else:
                        slots[key.cohort].append(key.slot)
                for cohort, theirs in slots.items():
                    self.vault.destroy_people(cohort, theirs)
            with self.write() as db:  # with one writer, later rows have higher ids
                last = max(key.id for key in doomed)
                db.execute(sa.delete(doomed_keys).where(doomed_keys.c.id <= last))

    def probe(self) -> None:
        """A write that reaches the disk and changes nothing."""
        with self._turn(), self._transaction() as db:
            owner = db.scalar(OWNER.delete().returning(OWNER.c.fingerprint))
            db.execute(OWNER.insert().values(fingerprint=owner))

    def insert(self, table: sa.Table) -> sqlite.Insert | postgresql.Insert:
        """An INSERT that has the ON CONFLICT clauses, which the two dialects spell alike."""
        return sqlite.insert(table) if self.is_sqlite else postgresql.insert(table)

    def upsert(
        self, table: sa.Table, *, newer: str | None = None, keep: Sequence[str] = ()
    ) -> sa.Insert:
        """Insert or replace; with `newer`, replace only a row whose value there is smaller.

        A row that is replaced retains its values in the columns `keep`.
        """
        insert = self.insert(table)
        return insert.on_conflict_do_update(
            index_elements=list(table.primary_key),
            set_={
                c.name: insert.excluded[c.name]
                for c in table.columns
                if not c.primary_key and c.name not in keep
            },
            where=table.c[newer] < insert.excluded[newer] if newer else None,
        )

    def bulk(self, statement: sa.Insert) -> Callable[[sa.Connection, list[dict[str, Any]]], None]:
        """A function that runs `statement` on many rows of plain values, at half the cost."""
        compiled = statement.compile(dialect=self._engine.dialect)
        sql = str(compiled)
        # SQLite's driver binds by place, and PostgreSQL's by name.
        arrange = itemgetter(*compiled.positiontup) if compiled.positiontup else dict

        def execute(db: sa.Connection, rows: list[dict[str, Any]]) -> None:
            if rows:
                db.exec_driver_sql(sql, list(map(arrange, rows)))

        return execute

    def look_up(
        self, db: sa.Connection, query: str, first: object, among: Sequence[bytes]
    ) -> dict[bytes, Any]:
        """`query` selects a key and a value, has {} for `first`, and ends in the key's column.

        SQLAlchemy would take longer to build the list than the database takes to search it.
        """
        found: dict[bytes, Any] = {}
        for start in range(0, len(among), _LOOKUP_ROWS):
            some = among[start : start + _LOOKUP_ROWS]
            if self.is_sqlite:
                sql, values = f"{query.format('?')} IN (?{',?' * (len(some) - 1)})", (first, *some)
            else:
                sql, values = f"{query.format('%s')} = ANY(%s)", (first, list(some))
            found.update(db.exec_driver_sql(sql, values).all())
        return found

    def joined(self, column: sa.ColumnElement[bytes]) -> sa.ColumnElement[bytes]:
        """All rows' bytes in one value, in any order: far cheaper than fetching each row."""
        if self.is_sqlite:
            # group_concat is defined for text, and some releases stop at a zero byte.
            return sa.func.group_concat(sa.func.hex(column), "", type_=_Hexadecimal)
        return sa.func.string_agg(column, sa.literal(b""), type_=sa.LargeBinary)

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def _turn(self) -> Iterator[None]:
        if not self._writing.acquire(timeout=_TURN_SECONDS):
            raise UnavailableError(
                f"The {self.party}'s database is held up by a write that does not end. "
                "Check its disk or server, then try again."
            )
        try:
            yield
        finally:
            self._writing.release()

    @contextmanager
    def _transaction(self) -> Iterator[sa.Connection]:
        with engines.plain_errors(self.party), self._engine.begin() as db:
            self._thread.db = db
            try:
                yield db
            finally:
                self._thread.db = None

    def _changes(self, db: sa.Connection) -> int:
        """A number that grows when a transaction first changes a row."""
        if self.is_sqlite:
            return int(db.connection.total_changes)
        return db.scalar(sa.select(sa.func.txid_current_if_assigned())) or 0

    def _count_write(self, db: sa.Connection) -> None:
        self._last = LastWrite(self._last.start, self._last.writes + 1)
        self._put_count(db, [self._last._asdict()])
