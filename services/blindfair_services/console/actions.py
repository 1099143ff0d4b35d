"""What an officer can do. The daemon checks and logs each, as it does for the commands."""

from collections.abc import Callable
from dataclasses import dataclass

from blindfair.errors import InputError
from blindfair.operators.regulator import Regulator
from blindfair.pages.layout import day
from blindfair_services.console.source import OperatorSource
from blindfair_services.site.registry.entries import SHORT_ID, ModelerEntry
from blindfair_services.site.registry.pages import Request

_MAY_HAVE_CHEATED = (
    "A crash or a lost connection can cause this, and so can cheating. Each time that you resume, "
    "a cheat gets another try at learning something about one person's answer."
)


@dataclass(frozen=True)
class Confirmation:
    """An action that has been looked up and is not yet done."""

    modeler: ModelerEntry
    question: str
    consequences: list[str]
    button: str
    back: str  # the page from which it came, and which shows the result
    perform: Callable[[], object]
    asks_reason: bool = False


@dataclass
class Actions:
    regulator: Regulator
    source: OperatorSource

    def by_path(self) -> dict[str, Callable[[Request], Confirmation]]:
        return {
            "publish": self._publish,
            "resume": self._resume,
            "resume-challenges": self._resume_challenges,
            "revoke": self._revoke,
            "lift": self._lift,
        }

    def _publish(self, request: Request) -> Confirmation:
        report = self.source.audit(request("modeler"), request("id"))
        modeler = self._modeler(request("modeler"))
        _, entry = modeler.audit(request("id"))
        if not (job := entry.job):
            raise InputError("This report is published already.")
        consequences = [
            f"Its finding is: {entry.headline}.",
            "Anyone will be able to read the whole report, with its remarks. You cannot take it "
            "back.",
        ]
        if report.rho is None:
            consequences.append(
                "Its counts are exact. In a small group, they can give a person's answer away."
            )
        return Confirmation(
            modeler,
            f"Publish the audit of {day(entry.issued)}?",
            consequences,
            "Publish the report",
            request.links.audit(modeler.key, entry.id),
            lambda: self.regulator.publish(job, modeler=modeler.key),
        )

    def _resume(self, request: Request) -> Confirmation:
        cohort = self.regulator.cohort(request("cohort"))
        if not cohort.suspension:
            raise InputError("This cohort is not suspended here.")
        return Confirmation(
            self._modeler(cohort.modeler or ""),
            f"Resume cohort {cohort.terms.name}?",
            [cohort.suspension, _MAY_HAVE_CHEATED, "Jobs and monthly checks will run again."],
            "Resume the cohort",
            request.links.to(""),
            lambda: self.regulator.resume(cohort.terms.name),
        )

    def _resume_challenges(self, request: Request) -> Confirmation:
        view = self.source.certificate(request("certificate"))
        id = view.certificate.id
        states = self.regulator.challenges(modeler=view.modeler.key)
        reason = next((one.suspension for one in states if one.certificate == id), None)
        if not reason:
            raise InputError("Challenges under this certificate are not suspended here.")
        return Confirmation(
            view.modeler,
            f"Resume challenges under certificate {id[:SHORT_ID]}?",
            [
                reason,
                "A fault can cause this, and so can cheating. Each time that you resume, a cheat "
                "gets another try at a false proof.",
            ],
            "Resume the challenges",
            request.links.to(""),
            lambda: self.regulator.resume_challenges(id),
        )

    def _revoke(self, request: Request) -> Confirmation:
        view = self.source.certificate(request("certificate"))
        certificate, kind = view.certificate, view.certificate.decision
        if certificate.ended and certificate.ended.revoked:
            raise InputError("This certificate is revoked already.")
        return Confirmation(
            view.modeler,
            f"Revoke certificate {certificate.id[:SHORT_ID]}, for {kind}?",
            [
                "It is in force. The organisation will have to stop deciding with this model."
                if certificate.in_force()
                else "It is not in force. Any certificate that is in force stays so.",
                f"No new model can be certified for {kind} until you lift the revocation.",
                "The registry will show it as revoked, with your reason. You cannot take it back.",
            ],
            "Revoke the certificate",
            request.links.certificate(certificate.id),
            lambda: self.regulator.revoke(certificate.id, request("reason")),
            asks_reason=True,
        )

    def _lift(self, request: Request) -> Confirmation:
        view = self.source.certificate(request("certificate"))
        id, kind = view.certificate.id, view.certificate.decision
        if view.modeler.kind(kind).suspended_by != id:
            raise InputError("This certificate keeps no model from being certified.")
        return Confirmation(
            view.modeler,
            f"Lift the revocation of certificate {id[:SHORT_ID]}?",
            [
                f"It will no longer keep new models for {kind} from being certified.",
                "The certificate itself stays revoked.",
            ],
            "Lift the revocation",
            request.links.certificate(id),
            lambda: self.regulator.lift(id),
        )

    def _modeler(self, key: str) -> ModelerEntry:
        (modeler,) = self.source.listing(key).modelers
        return modeler
