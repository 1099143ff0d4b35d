"""Loading and deleting an operator's tables."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from blindfair.crypto.identity import Party
from blindfair.errors import InputError
from blindfair.v1 import operator_pb2 as pb
from blindfair_services.daemon import memory
from blindfair_services.daemon.database import Database
from blindfair_services.daemon.guard import caller
from blindfair_services.jobs import matching
from blindfair_services.store import tables, uploads
from blindfair_services.store.cohorts import Cohorts
from blindfair_services.store.log import Log
from blindfair_services.store.shares import Shares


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
        purpose = uploads.PURPOSES.get(header.kind)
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
        upload, subjects = uploads.store(self.database, cohort, header, parts)
        with self.database.write() as db:
            uploads.publish(db, cohort.require_open().id, header, upload)
            details = {"cohort": header.cohort, "table": header.name, "rows": header.rows}
            self.log.add(db, caller.get(), "load table", **details)
        self.catch_up()
        places = matching.find(subjects, self.shares.load(cohort, purpose).subjects)
        return pb.LoadTableResponse(rows=header.rows, unmatched=int((places < 0).sum()))

    def delete(self, request: pb.DeleteTableRequest) -> None:
        cohort = self.cohorts.named(request.cohort)
        with self.database.write() as db:
            if not uploads.delete(db, cohort.id, request.name):
                raise InputError("The cohort has no such table. See `blindfair cohort show`.")
            self.log.add(
                db, caller.get(), "delete table", cohort=request.cohort, table=request.name
            )
