"""How many claims without a receipt a certificate answers.

Each answer is one bit about the model, on an input that the asker chose. A few bits for each secret
number copy the model, so the ration grows with the model, and only the modeler can extend it.
"""

import sqlalchemy as sa

from blindfair.documents.certificate import Certificate
from blindfair.documents.ruling import Allowed
from blindfair_services.store.rulings import ordered


def claims_allowed(
    db: sa.Connection, certificate: Certificate, ceiling: int, *, by_operator: bool
) -> int:
    """The regulator's operator has a second ration, which the modeler's own users cannot use up."""
    ration = min(certificate.model.secret_numbers, ceiling)
    return (2 * ration if by_operator else ration) + approved(db, certificate)


def approved(db: sa.Connection, certificate: Certificate) -> int:
    allowed = ordered(db, Allowed, certificate.id)
    return allowed.claims if allowed else 0
