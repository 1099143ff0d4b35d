"""The blindfair SDK, for users and for the operators of both parties.

Names are imported on first use, so a program pays only for the part that it needs.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from blindfair.audit import AuditPlan as AuditPlan
    from blindfair.audit import AuditReport as AuditReport
    from blindfair.certificate import Certificate as Certificate
    from blindfair.cohort import Attribute as Attribute
    from blindfair.cohort import Policy as Policy
    from blindfair.cohort import Privacy as Privacy
    from blindfair.cohort import Terms as Terms
    from blindfair.disputes import Claim as Claim
    from blindfair.errors import BlindfairError as BlindfairError
    from blindfair.errors import InputError as InputError
    from blindfair.errors import JobError as JobError
    from blindfair.errors import RefusedError as RefusedError
    from blindfair.errors import UnavailableError as UnavailableError
    from blindfair.errors import VerificationError as VerificationError
    from blindfair.frontier import Frontier as Frontier
    from blindfair.identity import load_root as load_root
    from blindfair.invitation import Invitation as Invitation
    from blindfair.logistic import fit_unconstrained as fit_unconstrained
    from blindfair.model import Model as Model
    from blindfair.operators.modeler import Modeler as Modeler
    from blindfair.operators.regulator import Regulator as Regulator
    from blindfair.outcome import Outcome as Outcome
    from blindfair.public import Registry as Registry
    from blindfair.receipt import Receipt as Receipt
    from blindfair.receipt import verify_receipt as verify_receipt
    from blindfair.tables import read_table as read_table
    from blindfair.templates import local_law_144 as local_law_144
    from blindfair.user import User as User
    from blindfair.user import submit_all as submit_all

_NAMES = {
    "audit": "AuditPlan AuditReport",
    "certificate": "Certificate",
    "cohort": "Attribute Policy Privacy Terms",
    "disputes": "Claim",
    "errors": "BlindfairError InputError JobError RefusedError UnavailableError VerificationError",
    "frontier": "Frontier",
    "identity": "load_root",
    "invitation": "Invitation",
    "logistic": "fit_unconstrained",
    "model": "Model",
    "operators.modeler": "Modeler",
    "operators.regulator": "Regulator",
    "outcome": "Outcome",
    "public": "Registry",
    "receipt": "Receipt verify_receipt",
    "tables": "read_table",
    "templates": "local_law_144",
    "user": "User submit_all",
}
_MODULES = {name: module for module, names in _NAMES.items() for name in names.split()}

if not TYPE_CHECKING:
    __all__ = sorted(_MODULES)

    def __getattr__(name):
        if name not in _MODULES:
            raise AttributeError(f"module 'blindfair' has no attribute {name!r}")
        return getattr(importlib.import_module(f"blindfair.{_MODULES[name]}"), name)
