"""Two parties and a small certified model, for the tests of certificates and receipts."""

from datetime import timedelta

from blindfair.crypto.commitment import Opening
from blindfair.documents.certificate import Certificate
from blindfair.documents.terms import Attribute, Policy, Terms
from blindfair.encoding import CategoryColumn, Encoding, NumberColumn
from blindfair.families.linear.architecture import LinearArchitecture
from blindfair.families.opened import opened
from blindfair.families.public import Committed
from blindfair.receipt import Receipt
from blindfair.record import now
from blindfair_services.runtime import pki


class Party:
    def __init__(self, party, name):
        keys = pki.make_root(party, name)
        self.root = keys.certificate
        self.signer = pki.make_signer(keys).as_signer()
        self.next_signer = pki.make_signer(keys).as_signer()


REGULATOR = Party("regulator", "Example Authority")
MODELER = Party("modeler", "Example Bank")

ENCODING = Encoding(
    weight_bits=8,
    number_bits=4,
    columns=[
        NumberColumn(name="income", low=0, high=15, steps=15),
        CategoryColumn(name="job", reference="none", categories=["clerk"], other=True),
    ],
)
# score = 16 · (income − 5 + 2 · clerk), and other jobs count as none.
OPENING = Opening.fresh([-5, 16, 2, 0])


def certify(opening=OPENING, encoding=ENCODING, policy=None, scale=None, **changes):
    terms = Terms(
        name="loans",
        notice="For testing.",
        attributes=[
            Attribute(name="sex", categories=["F", "M"]),
            Attribute(name="age", categories=["young", "old"]),
        ],
        policy=policy or Policy(),
    )
    arguments = {
        "regulator": REGULATOR.root,
        "modeler": MODELER.root,
        "terms": terms,
        "cohort_id": "ab" * 16,
        "decision": "application",
        "people": 1200,
        "missing": 0,
        "model": Committed(
            architecture=LinearArchitecture(encoding=encoding),
            commitments=opening.commitments,
            scale=scale,
        ),
        "valid_from": now() - timedelta(days=10),
    }
    return Certificate.issue(REGULATOR.signer, **arguments | changes)


def issue_receipt(certificate, opening, signer, subject, features, *, prove=True, date=None):
    """One receipt, as the modeler's daemon makes it."""
    family = opened(certificate.model, opening)
    (receipt,) = Receipt.issue_all(certificate, family, signer, [(subject, features)], date)
    provable = prove and certificate.model.proves_offline
    return receipt.with_proof(certificate, opening) if provable else receipt
