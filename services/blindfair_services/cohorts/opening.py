"""A cohort takes submissions while the modeler has countersigned it and holds its key."""

from dataclasses import dataclass, field

from blindfair.documents.agreement import Cohort
from blindfair.errors import RefusedError, VerificationError
from blindfair.v1.peer_pb2 import Delivery
from blindfair_services.cohorts.outbox import Outbox
from blindfair_services.cohorts.store import Cohorts
from blindfair_services.runtime.access import Caller
from blindfair_services.runtime.database import Database
from blindfair_services.runtime.log import Log
from blindfair_services.runtime.server import Identity

_MODELER = Caller("modeler")


@dataclass
class Opener:
    identity: Identity
    database: Database
    cohorts: Cohorts
    outbox: Outbox
    log: Log
    lost_cohorts: set[str] = field(default_factory=set)  # ids of ours that a restore has lost

    def open(self, cohort: Cohort) -> None:
        cohort.verify(self.identity.roots["regulator"])
        with self.database.write() as db:
            stored = self.cohorts.get(cohort.proposal.id)
            if stored is None or stored.state == "expired":
                raise RefusedError("The regulator has no such proposal, or it has expired.")
            if not self.cohorts.countersign(db, cohort):
                raise RefusedError(
                    "This cohort was countersigned before, with a key that the modeler has lost. "
                    "Ask the regulator for a new cohort."
                )
            if stored.state == "open":
                return
            self.cohorts.update(db, stored.id, state="open")
            # Ahead of any share, in case the modeler never gets our reply.
            self.outbox.put_document(db, stored.id, Delivery(cohort_json=cohort.to_json()))
            self.log.add(db, _MODELER, "accept cohort", cohort=stored.terms.name)
        self.cohorts.reload()
        self.outbox.background.wake()

    def recall(self, cohort: Cohort) -> None:
        """Open a cohort that the modeler has open, and a restored backup has only as proposed."""
        stored = self.cohorts.get(cohort.proposal.id)
        if stored is None:
            cohort.verify(self.identity.roots["regulator"])
            if cohort.modeler != self.identity.roots["modeler"]:
                raise VerificationError("The cohort is another modeler's.")
            self.lost_cohorts.add(cohort.proposal.id.hex())
        elif stored.state == "proposed":
            self.open(cohort)

    def close(self, id: bytes) -> None:
        """The modeler has lost the key. Submissions would be acknowledged and never used."""
        with self.database.write() as db:
            stored = self.cohorts.get(id)
            if stored is None or stored.state != "open":
                return
            self.cohorts.update(db, id, state="lost")
            self.log.add(db, _MODELER, "report lost key", cohort=stored.terms.name)
        self.cohorts.reload()
