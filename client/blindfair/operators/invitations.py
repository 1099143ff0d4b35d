"""Inviting people to a cohort."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from blindfair import cells
from blindfair.crypto import shares
from blindfair.crypto.shares import KEY
from blindfair.errors import InputError
from blindfair.operators.common import Operator
from blindfair.people.invitation import CohortAddress, Invitation
from blindfair.v1 import operator_pb2 as pb
from blindfair.v1.operator_pb2_grpc import RegulatorServiceStub

if TYPE_CHECKING:
    pass

MAX_SUBJECT = 200  # characters
_INVITE_BATCH = 100_000


class RegulatorInvitations(Operator):
    def invite(self, cohort: str, subjects: Iterable[object]) -> list[Invitation]:
        """One invitation for each subject id. Inviting again gives the same invitation."""
        if isinstance(subjects, str):
            raise InputError("Give the subject ids as a list.")
        ids = [cells.text_of(subject).strip(cells.SPACES) for subject in subjects]
        seen: dict[str, int] = {}
        for row, id in enumerate(ids, 1):
            if not 1 <= len(id) <= MAX_SUBJECT or not id.isprintable():
                raise InputError(
                    f"The id in row {row} needs 1 to {MAX_SUBJECT} printable characters."
                )
            if seen.setdefault(id, row) != row:
                raise InputError(f"Rows {seen[id]} and {row} have a duplicate id. Keep one.")
        cohort_id, invitations = bytes.fromhex(self.cohort(cohort).id), []
        for start in range(0, len(ids), _INVITE_BATCH):
            batch = ids[start : start + _INVITE_BATCH]
            handles = b"".join([shares.handle(cohort_id, id) for id in batch])
            with self.connection.call(RegulatorServiceStub) as regulator:
                invited = regulator.Invite(pb.InviteRequest(cohort=cohort, subjects=handles))
            cohort_address, tokens = (
                CohortAddress.of(cohort_id, invited.address, self.root),
                invited.tokens,
            )
            invitations += [
                Invitation(cohort_address, id, tokens[KEY * place : KEY * (place + 1)])
                for place, id in enumerate(batch)
            ]
        return invitations
