"""Giving a modeler back what a restore from an older backup has cost it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from blindfair.documents.outside import OutsideReceipt
from blindfair.errors import InputError
from blindfair.operators.common import Operator
from blindfair.receipt import Receipt
from blindfair.record import Record
from blindfair.v1 import operator_pb2 as pb
from blindfair.v1.operator_pb2_grpc import ModelerServiceStub

if TYPE_CHECKING:
    from blindfair.model import Model


_MESSAGE_CHARACTERS = 1 << 20


class RecoveredDecisions(Record):
    receipts: int
    restored: int  # the receipts whose decision some cohort's log lacked
    incomplete: tuple[str, ...]  # the cohorts whose audits still show a gap in the log


class ModelerRecovery(Operator):
    def recover_model(self, model: Model) -> list[str]:
        """Supply a certified model again after a restore. This uses no attempt.

        Args:
            model: The model that was certified.

        Returns:
            The ids of its certificates.
        """
        from blindfair.model import Model  # noqa: PLC0415

        if not isinstance(model, Model):
            raise InputError("Give the blindfair Model that was certified. See Model.load.")
        request = pb.RestoreModelRequest(model_json=model.model_dump_json())
        with self.connection.call(ModelerServiceStub) as modeler:
            return list(modeler.RestoreModel(request).certificates)

    def recover_decisions(
        self, receipts: Iterable[Receipt | OutsideReceipt] = (), *, complete: bool = False
    ) -> RecoveredDecisions:
        """Log again the decisions that a restore lost. If one receipt is faulty, none is logged.

        Args:
            receipts: Receipts that may be missing from the log.
            complete: Your statement that no other is missing. Until you give it, audits show a gap.

        Returns:
            How many decisions were restored, and the cohorts that still show a gap.
        """
        failures: list[Exception] = []

        def requests() -> Iterator[pb.RestoreDecisionsRequest]:
            request, size = pb.RestoreDecisionsRequest(), 0
            try:
                for receipt in receipts:
                    request.receipts_json.append(document := receipt.model_dump_json())
                    if (size := size + len(document)) > _MESSAGE_CHARACTERS:
                        yield request
                        request, size = pb.RestoreDecisionsRequest(), 0
            except Exception as error:  # gRPC would print it, and report only a cancelled call
                failures.append(error)
                return
            request.complete, request.last = complete, True
            yield request

        try:
            with self.connection.call(ModelerServiceStub) as modeler:
                done = modeler.RestoreDecisions(requests())
        except InputError as error:
            raise (failures[0] if failures else error) from None
        return RecoveredDecisions(
            receipts=done.receipts, restored=done.restored, incomplete=tuple(done.incomplete)
        )
