"""The blindfair SDK, for users and for the operators of both parties.

The names here are public, as are the few in other modules that the SDK's guide lists under "What
is public". Everything else is internal and may change in any release, and so may a method whose
docstring begins with "Internal".

Names are imported on first use, so a program pays only for the part that it needs.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from blindfair.audit import AuditPlan as AuditPlan
    from blindfair.audit import AuditReport as AuditReport
    from blindfair.credentials import Credentials as Credentials
    from blindfair.crypto.identity import load_root as load_root
    from blindfair.documents.certificate import Certificate as Certificate
    from blindfair.documents.frontier import Frontier as Frontier
    from blindfair.documents.hand_off import HandOff as HandOff
    from blindfair.documents.monitoring_terms import Monitoring as Monitoring
    from blindfair.documents.outside import OutsideOutcome as OutsideOutcome
    from blindfair.documents.outside import OutsideReceipt as OutsideReceipt
    from blindfair.documents.questions import FirstQuestion as FirstQuestion
    from blindfair.documents.questions import Question as Question
    from blindfair.documents.questions import Translation as Translation
    from blindfair.documents.terms import Attribute as Attribute
    from blindfair.documents.terms import Policy as Policy
    from blindfair.documents.terms import Privacy as Privacy
    from blindfair.documents.terms import Terms as Terms
    from blindfair.errors import BlindfairError as BlindfairError
    from blindfair.errors import InputError as InputError
    from blindfair.errors import JobError as JobError
    from blindfair.errors import RefusedError as RefusedError
    from blindfair.errors import UnavailableError as UnavailableError
    from blindfair.errors import VerificationError as VerificationError
    from blindfair.logistic import fit_unconstrained as fit_unconstrained
    from blindfair.model import Model as Model
    from blindfair.monitoring.history import MonitoringHistory as MonitoringHistory
    from blindfair.monitoring.history import MonitoringReport as MonitoringReport
    from blindfair.monitoring.judgement import standing_of as standing_of
    from blindfair.monitoring.spot_check import SpotCheck as SpotCheck
    from blindfair.monitoring.standing import Standing as Standing
    from blindfair.operators.audits import Audit as Audit
    from blindfair.operators.certification import Certification as Certification
    from blindfair.operators.common import Operator as Operator
    from blindfair.operators.decisions import Decision as Decision
    from blindfair.operators.job import Job as Job
    from blindfair.operators.letters import Letter as Letter
    from blindfair.operators.modeler import Modeler as Modeler
    from blindfair.operators.regulator import Regulator as Regulator
    from blindfair.operators.smtp import MailServer as MailServer
    from blindfair.operators.training import Training as Training
    from blindfair.people.disputes import Claim as Claim
    from blindfair.people.invitation import Invitation as Invitation
    from blindfair.people.registry import Registry as Registry
    from blindfair.people.user import User as User
    from blindfair.people.user import submit_all as submit_all
    from blindfair.receipt import Receipt as Receipt
    from blindfair.receipt import verify_receipt as verify_receipt
    from blindfair.receipt.outcome import Outcome as Outcome
    from blindfair.tables import read_table as read_table
    from blindfair.templates import local_law_144 as local_law_144

_NAMES = {
    "audit": "AuditPlan AuditReport",
    "credentials": "Credentials",
    "crypto.identity": "load_root",
    "documents.certificate": "Certificate",
    "documents.frontier": "Frontier",
    "documents.hand_off": "HandOff",
    "documents.monitoring_terms": "Monitoring",
    "documents.outside": "OutsideOutcome OutsideReceipt",
    "documents.questions": "FirstQuestion Question Translation",
    "documents.terms": "Attribute Policy Privacy Terms",
    "errors": "BlindfairError InputError JobError RefusedError UnavailableError VerificationError",
    "logistic": "fit_unconstrained",
    "model": "Model",
    "monitoring.history": "MonitoringHistory MonitoringReport",
    "monitoring.judgement": "standing_of",
    "monitoring.spot_check": "SpotCheck",
    "monitoring.standing": "Standing",
    "operators.audits": "Audit",
    "operators.certification": "Certification",
    "operators.common": "Operator",
    "operators.decisions": "Decision",
    "operators.job": "Job",
    "operators.letters": "Letter",
    "operators.modeler": "Modeler",
    "operators.regulator": "Regulator",
    "operators.smtp": "MailServer",
    "operators.training": "Training",
    "people.disputes": "Claim",
    "people.invitation": "Invitation",
    "people.registry": "Registry",
    "people.user": "User submit_all",
    "receipt": "Receipt verify_receipt",
    "receipt.outcome": "Outcome",
    "tables": "read_table",
    "templates": "local_law_144",
}
_MODULES = {name: module for module, names in _NAMES.items() for name in names.split()}

if not TYPE_CHECKING:
    __all__ = sorted(_MODULES)

    def __getattr__(name):
        if name not in _MODULES:
            raise AttributeError(f"module 'blindfair' has no attribute {name!r}")
        try:
            return getattr(importlib.import_module(f"blindfair.{_MODULES[name]}"), name)
        except ModuleNotFoundError as error:
            raise ModuleNotFoundError(
                f"blindfair.{name} needs {error.name}, which the light client leaves out. "
                "Install the whole of blindfair, from the repository's root.",
                name=error.name,
            ) from None
