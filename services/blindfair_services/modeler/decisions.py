"""Deciding with the certified model, and proving decisions."""

from collections.abc import Sequence
from functools import lru_cache

import sqlalchemy as sa

from blindfair.certificate import Certificate
from blindfair.commitment import Opening, model_signature
from blindfair.encoding import Encoding
from blindfair.errors import InputError, RefusedError
from blindfair.receipt import Receipt
from blindfair.shares import MAX_BATCH
from blindfair.v1.operator_pb2 import Applicant
from blindfair.v1.public_pb2 import Dispute
from blindfair_services.party import disputes
from blindfair_services.party.node import Node
from blindfair_services.party.schema import openings


class Decider:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._changes = 0  # to the certificates; a key of the cache below
        self._latest = lru_cache(32)(lambda decision, _: node.certificates.latest(decision))
        self.opening = lru_cache(32)(self._load_opening)

    def keep_opening(self, db: sa.Connection, encoding: Encoding, opening: Opening) -> None:
        signature = model_signature(encoding, opening.commitments)
        db.execute(sa.insert(openings), {"signature": signature, "opening": opening.to_bytes()})

    def store_certificate(self, document: str) -> None:
        certificate = Certificate.from_json(document)
        certificate.check_signature(self._node.roots["regulator"], "regulator")
        with self._node.database.write() as db:
            self._node.certificates.put(db, certificate)
        self._changes += 1

    def decide(
        self, decision: str, applicants: Sequence[Applicant], prove: bool, actor: object
    ) -> list[Receipt]:
        if not 1 <= len(applicants) <= MAX_BATCH:
            raise InputError(f"A call takes from 1 to {MAX_BATCH:,} applicants.")
        certificate = self._latest(decision, self._changes)
        opening, signer = self.opening(certificate.model_signature), self._node.signer
        receipts = [
            Receipt.issue(certificate, opening, signer, one.subject, one.features, prove=prove)
            for one in applicants
        ]
        self._node.log.count(actor, "decide", len(receipts), certificate=certificate.id)
        return receipts

    def prove(self, receipt: Receipt) -> Receipt:
        certificate = self._node.certificates.get(receipt.certificate)
        receipt.check_statement(certificate)
        return receipt.with_proof(certificate, self.opening(certificate.model_signature))

    def answer(self, certificate_id: str, dispute: Dispute) -> Receipt:
        """The certified model's decision with its proof. Unsigned: it is not a new decision."""
        certificate, disputed = disputes.admit(
            self._node, dispute, certificate_id, by_operator=True
        )
        disputed.check_date(certificate)
        opening = self.opening(certificate.model_signature)
        receipt = Receipt.issue(
            certificate,
            opening,
            self._node.signer,
            disputed.subject,
            disputed.features,
            date=disputed.date,
        )
        self._node.log.count("regulator", "answer challenge", 1, certificate=certificate.id)
        return receipt.model_copy(update={"signature": None})

    def _load_opening(self, signature: str) -> Opening:
        with self._node.database.read() as db:
            stored = db.scalar(
                sa.select(openings.c.opening).where(openings.c.signature == signature)
            )
        if stored is None:
            raise RefusedError(
                "The certified model is not in this database, which may be an older backup. "
                "Certify the model again."
            )
        return Opening.from_bytes(stored)
