"""Who may make which call.

A call that is not in `ROLES` is refused. One that is not in `SCOPES` needs the full operator.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache, partial

import grpc
from cryptography import x509

from blindfair.crypto import identity
from blindfair.crypto.identity import PARTIES, Party, Scope
from blindfair.errors import RefusedError
from blindfair.record import now
from blindfair_services.runtime.home import Home

PUBLIC = "public"
_TRUSTED = frozenset([*PARTIES, *(f"{party}-operator" for party in PARTIES)])
_STANDARD = (
    "grpc.health.v1.Health",
    "grpc.reflection.v1.ServerReflection",
    "grpc.reflection.v1alpha.ServerReflection",
)

# For each daemon: a service, or one of its methods, and the roles that may call it.
ROLES: dict[Party, dict[str, set[str]]] = {
    "modeler": {
        "blindfair.v1.OperatorService": {"modeler-operator"},
        "blindfair.v1.ChallengeService": {"modeler-operator"},
        "blindfair.v1.GovernanceService/ListKinds": {"modeler-operator"},
        "blindfair.v1.GovernanceService/ExchangeRulings": {"regulator"},
        "blindfair.v1.ReleaseService": {"modeler-operator"},
        "blindfair.v1.ModelerService": {"modeler-operator"},
        "blindfair.v1.SchemaService": {"modeler-operator"},
        "blindfair.v1.PeerService": {"regulator"},
        "blindfair.v1.ModelerPeerService": {"regulator"},
        "blindfair.v1.HandOffService": {"modeler-operator"},
        "blindfair.v1.SigningService": {"modeler-operator"},
        "blindfair.v1.BindingService": {"regulator"},
        "blindfair.v1.RoundService": {"coordinator"},
    },
    "regulator": {
        "blindfair.v1.OperatorService": {"regulator-operator"},
        "blindfair.v1.ChallengeService": {"regulator-operator"},
        "blindfair.v1.GovernanceService/ListKinds": {"regulator-operator"},
        "blindfair.v1.GovernanceService/Govern": {"regulator-operator"},
        "blindfair.v1.GovernanceService/Lift": {"regulator-operator"},
        "blindfair.v1.GovernanceService/ExchangeRulings": {"modeler"},
        "blindfair.v1.RegulatorService": {"regulator-operator"},
        "blindfair.v1.SchemaService": {"regulator-operator", "modeler"},
        "blindfair.v1.PeerService": {"modeler"},
        "blindfair.v1.ReleasePeerService": {"modeler"},
        "blindfair.v1.RegulatorPeerService": {"modeler"},
        "blindfair.v1.RoundService": {"coordinator"},
        "blindfair.v1.MonitoringService": {"regulator-operator"},
        "blindfair.v1.HistoryService": {"regulator-operator", PUBLIC},
        "blindfair.v1.CaseService": {"regulator-operator"},
        "blindfair.v1.ConsoleService": {"regulator-operator"},
        "blindfair.v1.PublicationService": {"regulator-operator"},
        "blindfair.v1.SupervisionService": {"regulator-operator"},
        "blindfair.v1.SupervisionService/ListModelers": {"regulator-operator", "coordinator"},
        "blindfair.v1.ReplacementService": {"regulator-operator"},
        "blindfair.v1.TicketKeyService": {"modeler"},
        "blindfair.v1.InvitationService": {"regulator-operator"},
        "blindfair.v1.PublicService": {PUBLIC},
    },
    "coordinator": {
        "blindfair.v1.CoordinatorService/RunJob": {"modeler", "regulator"},
        "blindfair.v1.CoordinatorService/RefreshModelers": {"regulator"},
        "blindfair.v1.CoordinatorService/ListRuns": {"coordinator-operator"},
    },
}

# The calls that an operator of a narrower scope may make. Each method is named by itself, so that
# a new one is closed until it is listed.
SCOPES: dict[Scope, set[str]] = {
    "decide": {
        "OperatorService/ListCohorts",  # signing a table checks it against the cohort's terms
        "ModelerService/GetEncoding",
        "ModelerService/Decide",
        "ModelerService/GetWebAddress",
        "ModelerService/Prove",
        "ModelerService/ConfirmDelivery",
        "HandOffService/MakeHandOffLink",
        "SigningService/SignDecisions",
    },
    "read": {
        "OperatorService/ListCohorts",
        "OperatorService/ListJobs",
        "OperatorService/FollowJob",
        "OperatorService/ListCertificates",
        "OperatorService/ReadLog",
        "ChallengeService/ListChallenges",
        "GovernanceService/ListKinds",
        "ModelerService/GetEncoding",
        "SchemaService/GetSchema",
        "CaseService/ListCases",
        "ConsoleService/ListEntries",
        "ConsoleService/GetCertificateView",
        "ConsoleService/GetAuditReport",
        "ConsoleService/ListUnreachable",
        "HistoryService/GetHistory",
        "SupervisionService/ListModelers",
        "CoordinatorService/ListRuns",
    },
}


@dataclass(frozen=True)
class Caller:
    role: str
    name: str = ""
    modeler: str = ""  # at the regulator and the coordinator: the key of a modeler that calls
    scope: Scope = "full"

    @property
    def is_operator(self) -> bool:
        return self.role.endswith("-operator")

    def __str__(self) -> str:
        return f"{self.role} {self.name}" if self.is_operator else self.role

    def require(self, *scopes: Scope) -> None:
        """Refuse a caller who has neither one of these scopes nor the full one."""
        if self.scope not in (*scopes, "full"):
            raise RefusedError(
                f"Your credential has the scope {self.scope}, and this call needs "
                f"{' or '.join([*scopes, 'full'])}. Use another credential."
            )


DAEMON = Caller("daemon")  # in the log, what nobody asked for


def allowed_roles(party: Party, method: str) -> frozenset[str]:
    """`method` is "/package.Service/Method"."""
    service = method.split("/")[1]
    if service in _STANDARD:
        return _TRUSTED | {PUBLIC}
    return frozenset(ROLES[party].get(method[1:]) or ROLES[party].get(service) or ())


def allowed_scopes(method: str) -> list[Scope]:
    """Besides the full one. `method` is "/package.Service/Method"."""
    is_standard, name = method.split("/")[1] in _STANDARD, method.removeprefix("/blindfair.v1.")
    return [scope for scope, methods in SCOPES.items() if is_standard or name in methods]


def token_holder(home: Home, token: str) -> Caller:
    """Names the caller who sent this bearer token. Ask at every request: it may have ended."""
    holder = home.credentials.holder_of(token)
    if holder is None:
        raise RefusedError(
            "This token is wrong, or was replaced or removed. "
            "Get one from `blindfair operator add NAME --token`."
        )
    name, scope = holder
    return Caller(f"{home.party}-operator", name, scope=scope)


class CallerIdentifier:
    """Names the caller on a mutual-TLS port."""

    def __init__(self, home: Home) -> None:
        self._home = home
        parties = [party for party in PARTIES if party != "modeler" or party == home.party]
        self.roots = {party: home.trusted(party) for party in parties}
        self.admit({})

    def admit(self, modelers: Mapping[str, x509.Certificate]) -> None:
        """From now on, also on connections that are open, know these modelers' roots by key."""
        authorities = [(party, "", root) for party, root in self.roots.items()]
        authorities += [("modeler", key, root) for key, root in modelers.items()]
        self.pem = b"".join(identity.to_pem(root) for *_, root in authorities)
        self._read = lru_cache(maxsize=1024)(partial(_read_certificate, authorities))

    def identify(self, context: grpc.ServicerContext) -> Caller:
        (pem,) = context.auth_context()["x509_pem_cert"]
        certificate, caller = self._read(pem)
        if certificate.not_valid_after_utc < now():  # a connection can outlive its certificate
            raise RefusedError("Your certificate has expired. Run `blindfair renew`.")
        own_operator = caller.role == f"{self._home.party}-operator"
        if own_operator and not self._home.credentials.has_certificate(caller.name, certificate):
            raise RefusedError(
                "Your operator certificate was replaced or removed. Ask for a new one."
            )
        return caller


def _read_certificate(
    authorities: list[tuple[Party, str, x509.Certificate]], pem: bytes
) -> tuple[x509.Certificate, Caller]:
    """A caller is the party whose root signed its certificate, whatever names that holds."""
    certificate = x509.load_pem_x509_certificate(pem)
    role = identity.role_of(certificate) or ""
    # TLS accepts all the roots, but each vouches only for its own party's roles.
    for party, modeler, root in authorities:
        if role in (party, f"{party}-operator") and identity.issued_by(certificate, root):
            name, scope = identity.name_of(certificate), identity.scope_of(certificate)
            return certificate, Caller(role, name, modeler, scope)
    raise RefusedError(
        "Your certificate names a role that its authority cannot grant, or that authority was "
        "removed. Use the credential that your own party issued."
    )
