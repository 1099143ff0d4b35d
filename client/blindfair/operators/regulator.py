"""The regulator's operator."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from blindfair import cells, shares
from blindfair.cohort import Terms
from blindfair.errors import InputError
from blindfair.invitation import Invitation, Venue
from blindfair.operators.common import Operator, Table
from blindfair.operators.job import Audit, Progress
from blindfair.operators.views import CohortStatus, Loaded
from blindfair.shares import KEY
from blindfair.v1 import job_pb2
from blindfair.v1 import operator_pb2 as pb
from blindfair.v1.operator_pb2_grpc import RegulatorServiceStub

if TYPE_CHECKING:
    from blindfair.audit import AuditPlan
    from blindfair.certificate import Certificate
    from blindfair.disputes import Claim, Ruling
    from blindfair.receipt import Receipt

MAX_SUBJECT = 200  # characters
_INVITE_BATCH = 100_000


class Regulator(Operator):
    _PARTY = "regulator"

    def propose(self, terms: Terms) -> CohortStatus:
        """The cohort opens when the modeler accepts it."""
        with self.connection.call(RegulatorServiceStub) as regulator:
            regulator.ProposeCohort(pb.ProposeCohortRequest(terms_json=terms.to_json()))
        return self.cohort(terms.name)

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
            venue, tokens = Venue.of(cohort_id, invited.address, self.root), invited.tokens
            invitations += [
                Invitation(venue, id, tokens[KEY * place : KEY * (place + 1)])
                for place, id in enumerate(batch)
            ]
        return invitations

    def load(
        self,
        cohort: str,
        table: Table,
        *,
        id: str,
        ignore: Sequence[str] = (),
        complete: bool = False,
    ) -> Loaded:
        """The features that models are certified on. The modeler never sees them.

        Certification opens once half of these people have submitted, or at once if `complete`.
        """
        upload = self._upload(cohort, table, id)
        upload.take_features(ignore)
        return upload.send(self.connection, pb.TABLE_KIND_CERTIFICATION, "", complete)

    def audit(
        self,
        cohort: str,
        plan: "AuditPlan | None" = None,
        *,
        table: str = "decisions",
        job: str = "",
        wait: bool = True,
        progress: Progress | None = None,
    ) -> Audit:
        """Results per group for a table of decisions or scores that the modeler has loaded."""
        audit = job_pb2.AuditSpec(table=table, plan_json=plan.to_json() if plan else "")
        request = pb.StartJobRequest(job=job, spec=job_pb2.JobSpec(cohort=cohort, audit=audit))
        return self._run(Audit, request, wait, progress)

    def revoke(self, certificate: str, reason: str) -> "Certificate":
        from blindfair.certificate import Certificate

        with self.connection.call(RegulatorServiceStub) as regulator:
            ended = regulator.Revoke(pb.RevokeRequest(certificate=certificate, reason=reason))
        return Certificate.from_json(ended.certificate_json)

    def challenge(self, evidence: "Receipt | Claim", subject: str = "") -> "Ruling":
        """On behalf of a person who has no invitation. A claim needs their `subject` id."""
        from blindfair import disputes

        request = pb.FileChallengeRequest(dispute=disputes.dispute(evidence, subject))
        with self.connection.call(RegulatorServiceStub) as regulator:
            return disputes.ruling(regulator.FileChallenge(request).answer, self.root)
