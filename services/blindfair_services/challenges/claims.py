"""The ration of claims: challenges without a receipt.

Each answer tells one bit about the model, and about twenty bits for each secret number give it
away. So the ration follows the model's size, and past it the modeler's operator approves.
It belongs to the model and not to its certificate, of which a regulator could sign any number.

What a claim was about is kept as digests under the cohort's key, which is destroyed at expiry.
Only counts outlive the cohort. Both parties keep their own.
"""

import json
from collections.abc import Mapping
from typing import NamedTuple

import sqlalchemy as sa

from blindfair.documents.certificate import Certificate
from blindfair.errors import InputError, RefusedError
from blindfair_services.runtime.access import Caller
from blindfair_services.runtime.database import Database
from blindfair_services.runtime.log import Log
from blindfair_services.runtime.schema import ERASED_WITH_COHORT, metadata
from blindfair_services.runtime.vault import Key

CLAIMS_PER_PERSON = 3
MOST_APPROVED = 10_000  # at once

claim_counts = sa.Table(
    "claim_counts",
    metadata,
    sa.Column("model", sa.Text, primary_key=True),  # its signature
    sa.Column("answered", sa.BigInteger, nullable=False),
    sa.Column("by_operator", sa.BigInteger, nullable=False),  # of those answered
    sa.Column("refused", sa.BigInteger, nullable=False),  # since the last approval
    sa.Column("approved", sa.BigInteger, nullable=False),  # past the ration, and not yet used
)
claim_digests = sa.Table(
    "claim_digests",
    metadata,
    sa.Column("person", sa.LargeBinary, primary_key=True),
    sa.Column("question", sa.LargeBinary, primary_key=True),
    sa.Column("cohort", sa.LargeBinary, nullable=False),
    sa.Column("counted", sa.Boolean, nullable=False),
    info=ERASED_WITH_COHORT,
)


class ClaimCounts(NamedTuple):
    answered: int = 0
    by_operator: int = 0
    refused: int = 0
    approved: int = 0


def cohort_key(database: Database, certificate: Certificate) -> Key | None:
    """The key of the certificate's cohort, or None once that has expired."""
    try:
        return database.vault.cohort_key(bytes.fromhex(certificate.cohort.id))
    except RefusedError:
        return None


def digest(key: Key, *parts: str | Mapping[str, str]) -> bytes:
    return key.digest(json.dumps(parts, sort_keys=True).encode())


class Claims:
    def __init__(self, database: Database, log: Log, limit: int) -> None:
        self._database, self._log, self._limit = database, log, limit

    def ration(self, certificate: Certificate) -> int:
        """How many claims are answered.

        Half is for people and half for the regulator's operator. Neither can use the other's.
        """
        return 2 * min(self._limit, certificate.model.secret_numbers)

    def counts(self, certificate: Certificate) -> ClaimCounts:
        with self._database.read() as db:
            return _counts(db, certificate)

    def take(
        self,
        certificate: Certificate,
        person: str,
        features: Mapping[str, str],
        *,
        by_operator: bool,
        past_ration: bool = False,
    ) -> bool:
        """Whether the ration, or an approval, covers this claim. One made before costs nothing."""
        with self._database.write() as db:
            claim = self._recall(db, certificate, person, features)
            if claim and claim["counted"]:
                return True
            counts, ration = _counts(db, certificate), self.ration(certificate)
            own = counts.by_operator if by_operator else counts.answered - counts.by_operator
            within = not past_ration and own < ration // 2 and counts.answered < ration
            covered = within or counts.approved > 0
            if covered:
                counts = counts._replace(
                    answered=counts.answered + 1,
                    by_operator=counts.by_operator + by_operator,
                    approved=counts.approved if within else counts.approved - 1,
                )
            else:
                counts = counts._replace(refused=counts.refused + 1)
            self._put(db, certificate, counts)
            if claim:
                db.execute(self._database.upsert(claim_digests), {**claim, "counted": covered})
        return covered

    def approve(self, certificate: Certificate, count: int, actor: Caller) -> None:
        """Let so many more claims be answered past the ration, in place of any still approved."""
        if not 0 <= count <= MOST_APPROVED:
            raise InputError(f"Approve from 0 to {MOST_APPROVED:,} claims at once.")
        with self._database.write() as db:
            self._put(db, certificate, _counts(db, certificate)._replace(refused=0, approved=count))
            self._log.add(db, actor, "approve claims", certificate=certificate.id, count=count)

    def _recall(
        self, db: sa.Connection, certificate: Certificate, person: str, features: Mapping[str, str]
    ) -> dict[str, bytes | bool] | None:
        """The claim's row, old or new. None if the cohort has expired, so that none is kept."""
        key = cohort_key(self._database, certificate)
        if key is None:
            return None
        who = digest(key, "person", certificate.model_signature, person)
        question = digest(key, "claim", certificate.model_signature, person, features)
        rows = db.execute(sa.select(claim_digests).where(claim_digests.c.person == who))
        counted = {row.question: row.counted for row in rows}
        if question not in counted and len(counted) >= CLAIMS_PER_PERSON:
            raise RefusedError(
                f"A person may make {CLAIMS_PER_PERSON} challenges without a receipt. "
                "Ask the modeler for the decision's receipt."
            )
        return {
            "person": who,
            "question": question,
            "cohort": bytes.fromhex(certificate.cohort.id),
            "counted": counted.get(question, False),
        }

    def _put(self, db: sa.Connection, certificate: Certificate, counts: ClaimCounts) -> None:
        row = {"model": certificate.model_signature, **counts._asdict()}
        db.execute(self._database.upsert(claim_counts), row)


def _counts(db: sa.Connection, certificate: Certificate) -> ClaimCounts:
    query = sa.select(claim_counts).where(claim_counts.c.model == certificate.model_signature)
    row = db.execute(query).first()
    return (
        ClaimCounts(row.answered, row.by_operator, row.refused, row.approved)
        if row
        else ClaimCounts()
    )
