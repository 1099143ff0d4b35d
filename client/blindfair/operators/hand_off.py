"""Sending an applicant from the modeler's own site to the page."""

from blindfair import cells
from blindfair.operators.common import Operator
from blindfair.people.link import HandOffLink
from blindfair.v1.links_pb2 import MakeHandOffLinkRequest
from blindfair.v1.links_pb2_grpc import HandOffServiceStub


class ModelerHandOffs(Operator):
    def hand_off(self, cohort: str, subject: object) -> HandOffLink:
        """Make a link with which a person can answer for the first time, within an hour.

        The cohort's terms must allow it. It works while the regulator is down.

        Args:
            cohort: The cohort's name. It may be empty if just one open cohort allows hand-offs.
            subject: The person's id, as in your tables and decisions.

        Returns:
            The link. Redirect the person's browser to `str(link)`.
        """
        request = MakeHandOffLinkRequest(cohort=cohort, subject=cells.text_of(subject))
        with self.connection.call(HandOffServiceStub) as modeler:
            return HandOffLink.parse(modeler.MakeHandOffLink(request).link)
