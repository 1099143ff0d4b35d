"""Which cohort governs each kind of decision, and which kinds a revocation has suspended.

Nothing that the modeler does changes either: not the order in which it accepts cohorts or asks for
certificates, not using up a cohort's attempts, and not waiting for one to expire.
"""

from dataclasses import dataclass

import sqlalchemy as sa

from blindfair import cells
from blindfair.documents.agreement import Proposal
from blindfair.documents.certificate import Certificate, CohortName
from blindfair.documents.ruling import Governs, Lifted
from blindfair.errors import RefusedError
from blindfair_services.certification.certificates import Certificates
from blindfair_services.certification.rulings import Rulings
from blindfair_services.cohorts.store import Cohorts, StoredCohort
from blindfair_services.runtime.codes import Refusal


@dataclass
class Governance:
    cohorts: Cohorts
    certificates: Certificates
    rulings: Rulings

    def check(self, db: sa.Connection, cohort: StoredCohort, decision: str) -> None:
        """Refuse to certify this kind of decision on this cohort, unless the regulator allows."""
        if revoked := self.suspended_by(db, decision):
            raise Refusal(
                "revoked",
                f"Certificate {revoked.id} was revoked, which suspends {decision!r}. To allow "
                f"certification again, run `blindfair certificate lift {revoked.id}`.",
            )
        governing = self.governing(db, decision)
        if governing is None or governing.id != cohort.id:
            name = cohort.terms.name
            raise Refusal(
                "governed",
                f"Cohort {name} does not govern {decision!r}. To certify on it from now on, "
                f"run `blindfair cohort govern {name}`.",
            )

    def check_activation(self, db: sa.Connection, held: Certificate) -> None:
        """Or a modeler could keep certificates in store, against a revocation or stricter terms."""
        if revoked := self.suspended_by(db, held.decision):
            raise RefusedError(
                f"Certificate {revoked.id} was revoked, which suspends {held.decision!r}. "
                "Ask the regulator's operator to lift that."
            )
        governs = self.rulings.ordered(db, Governs, cells.key(held.decision))
        if governs and governs.cohort.id != held.cohort.id:
            raise RefusedError(
                f"Cohort {governs.cohort.name} now governs {held.decision!r}. Certify on that one."
            )

    def suspended_by(self, db: sa.Connection, decision: str) -> Certificate | None:
        """Any revocation suspends, or a modeler that saw one coming would certify again first.

        Release 0.1.0 had no rulings. So one that a new certificate followed counts as lifted.
        """
        last = self.certificates.last_issued(db, decision)
        for id, revoked in self.certificates.revocations(db, decision).items():
            followed = last and last.id != id and last.valid_from > revoked
            if not followed and not self.rulings.ordered(db, Lifted, id):
                return self.certificates.find(db, id)
        return None

    def governing(self, db: sa.Connection, decision: str) -> StoredCohort | None:
        """Cohorts from before there were rulings have none. Then it is the evident one, if any."""
        candidates = self._candidates(decision)
        if governs := self.rulings.ordered(db, Governs, cells.key(decision)):
            return candidates.get(governs.cohort.id)
        if last := self.certificates.last_issued(db, decision):
            return candidates.get(last.cohort.id)
        return next(iter(candidates.values())) if len(candidates) == 1 else None

    def govern(self, db: sa.Connection, proposal: Proposal, decision: str) -> None:
        cohort = CohortName(name=proposal.terms.name, id=proposal.id.hex())
        self.rulings.make(db, Governs(decision=decision, cohort=cohort))

    def lift(self, db: sa.Connection, revoked: Certificate) -> None:
        self.rulings.make(db, Lifted(certificate=revoked.id))

    def admit(self, db: sa.Connection, proposal: Proposal) -> None:
        """A newly proposed cohort governs each of its kinds that no other cohort names."""
        if "certification" not in proposal.terms.purposes:
            return
        for decision in proposal.terms.decisions:
            if not self._candidates(decision):
                self.govern(db, proposal, decision)
            elif governing := self.governing(db, decision):  # it may have no ruling yet
                self.govern(db, governing.proposal, decision)

    def kinds(self) -> list[str]:
        """The kinds of decision that can be certified on some cohort."""
        found = {
            cells.key(decision): decision
            for cohort in self.cohorts
            if _certifies(cohort)
            for decision in cohort.terms.decisions
        }
        return sorted(found.values())

    def _candidates(self, decision: str) -> dict[str, StoredCohort]:
        return {
            cohort.id.hex(): cohort
            for cohort in self.cohorts
            if _certifies(cohort) and cells.key(decision) in map(cells.key, cohort.terms.decisions)
        }


def _certifies(cohort: StoredCohort) -> bool:
    return cohort.state != "expired" and "certification" in cohort.terms.purposes
