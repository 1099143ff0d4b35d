"""Loading and deleting an operator's tables."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from blindfair.crypto.identity import Party
from blindfair.errors import InputError
from blindfair.v1 import operator_pb2 as pb
from blindfair_services.cohorts import matching, table_schemas, table_uploads, tables
from blindfair_services.cohorts.shares import Shares
from blindfair_services.cohorts.store import Cohorts, StoredCohort
from blindfair_services.cohorts.table_parts import TableParts
from blindfair_services.cohorts.table_schemas import PublishedSchema
from blindfair_services.runtime import memory
from blindfair_services.runtime.codes import Refusal
from blindfair_services.runtime.database import Database
from blindfair_services.runtime.guard import caller
from blindfair_services.runtime.log import Log
from blindfair_services.runtime.vault import Key


@dataclass
class TableLoader:
    party: Party
    database: Database
    cohorts: Cohorts
    shares: Shares
    log: Log
    catch_up: Callable[[], None]  # waits for the submissions that are on their way

    @memory.released_after()
    def load(self, requests: Iterator[pb.LoadTableRequest]) -> pb.LoadTableResponse:
        header = next(requests, pb.LoadTableRequest()).header
        cohort = self.cohorts.named(header.cohort).require_open()
        purpose = table_uploads.PURPOSES.get(header.kind)
        if purpose is None or (purpose == "certification") != (self.party == "regulator"):
            raise InputError(
                "The regulator loads features to certify on. "
                "The modeler loads training data, decisions or scores."
            )
        if purpose not in cohort.terms.purposes:
            raise InputError(f"Cohort {header.cohort} is not for {purpose}. Use one that is.")
        if purpose == "certification":
            header.name = tables.CERTIFICATION
        parts = (request.part for request in requests)
        stored, subjects = table_uploads.store(self.database, cohort, header, parts)
        with table_uploads.discarded_on_error(self.database, cohort.id, stored.upload):
            self.catch_up()
            answered = self.shares.load(cohort, purpose, among=subjects).subjects
            places = matching.find(subjects, answered)
            unmatched = int((places < 0).sum())
            published = None
            if purpose == "certification":
                # By loading a table when most have answered, the regulator says that collection has
                # ended.
                header.complete |= 2 * unmatched < header.rows
                published = self._describe(cohort, header, stored)
            with self.database.write() as db:
                table_uploads.publish(
                    self.database, db, cohort.require_open().id, header, stored.upload
                )
                if published:
                    table_schemas.put(db, cohort.id, self._key(cohort), published)
                details = {"cohort": header.cohort, "table": header.name, "rows": header.rows}
                self.log.add(db, caller.get(), "load table", **details)
        return pb.LoadTableResponse(rows=header.rows, unmatched=unmatched, complete=header.complete)

    def delete(self, request: pb.DeleteTableRequest) -> None:
        cohort = self.cohorts.named(request.cohort)
        published = self._published(cohort)
        with self.database.write() as db:
            if published:
                table_schemas.put(db, cohort.id, self._key(cohort), published)
            if not table_uploads.delete(self.database, db, cohort.id, request.name):
                raise InputError("The cohort has no such table. See `blindfair cohort show`.")
            self.log.add(
                db, caller.get(), "delete table", cohort=request.cohort, table=request.name
            )

    def _describe(
        self, cohort: StoredCohort, header: pb.TableHeader, stored: TableParts
    ) -> PublishedSchema:
        before = self._published(cohort)
        with self.database.read() as db:
            table = tables.StoredTable(
                db, self._key(cohort), cohort, stored, header.kind, header.rows, header.complete
            )
            schema = table.measure(before.profiles if before else {})
        table_schemas.check_size(schema)
        return before.followed_by(schema) if before else PublishedSchema(current=schema)

    def _published(self, cohort: StoredCohort) -> PublishedSchema | None:
        """What the modeler may have read so far, also about a table of an earlier release."""
        if self.party != "regulator":
            return None
        with (
            suppress(Refusal),  # there is no table, or it has been erased
            tables.opened(self.database, cohort, tables.CERTIFICATION, "certification") as old,
        ):
            return old.published
        with self.database.read() as db:
            return table_schemas.find(db, cohort.id, self._key(cohort))

    def _key(self, cohort: StoredCohort) -> Key:
        return self.database.vault.cohort_key(cohort.id)
