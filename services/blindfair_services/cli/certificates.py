"""Listing, fetching, activating and revoking certificates, and lifting suspensions."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import blindfair as bf
from blindfair import files
from blindfair_services.cli.common import (
    Address,
    HomeOption,
    Json,
    Kind,
    Modeler,
    Trust,
    by_modeler,
    group,
    show,
)

if TYPE_CHECKING:
    from blindfair import Certificate

app = group("")
certificates = group("List, fetch, activate and revoke certificates.")
app.add_typer(certificates, name="certificate")


@certificates.command("list")
def list_certificates(
    home: HomeOption, modeler: Modeler = "", address: Address = None, as_json: Json = False
) -> None:
    """Every certificate that was issued, and whether it is in force."""
    operator = bf.Operator(home, address)
    found = operator.certificates(modeler=modeler)
    known = bf.Regulator(home, address).modelers() if operator.party == "regulator" else []
    keys = {one.fingerprint: one.key for one in known}
    rows = [(one.id, one.decision, one.cohort.name, _standing(one)) for one in found]
    holders = [keys.get(one.modeler.fingerprint) for one in found]
    show(as_json, found, *by_modeler(["certificate", "kind", "cohort", "standing"], rows, holders))


@certificates.command()
def fetch(
    address: Annotated[str, Option(help="The regulator's public host:port.")],
    trust: Trust,
    out: Annotated[Path, Option(help="The file to write.")] = Path("certificate.json"),
    id: Annotated[str, Option(help="Its id, or the digest in a receipt. [the latest]")] = "",
    kind: Kind = "",
    modeler: Modeler = "",
    as_json: Json = False,
) -> None:
    """Anyone: get a certificate as it stands now, with its end if it has one."""
    found = bf.Registry(address, trust).certificate(id, decision=kind, modeler=modeler)
    found.save(out)
    show(as_json, found, f"Wrote {out}: certificate {found.id}, {_standing(found)}.")


@certificates.command()
def activate(
    certificate: Annotated[str, Argument(help="The held certificate's id, or its .json file.")],
    home: HomeOption,
    out: Annotated[Path, Option(help="The file to write.")] = Path("certificate.json"),
    address: Address = None,
    as_json: Json = False,
) -> None:
    """Modeler: put a held certificate in force now, in place of the live one."""
    files.check_writable(out)
    if certificate.lower().endswith(".json"):
        certificate = bf.Certificate.load(certificate).id
    activated = bf.Modeler(home, address).activate(certificate)
    activated.save(out)
    show(
        as_json,
        activated,
        f"Certificate {activated.id} now decides {activated.decision}. Wrote {out}.",
    )


@certificates.command()
def revoke(
    certificate: Annotated[str, Argument(help="The certificate's id.")],
    reason: Annotated[str, Option(help="It is written into the certificate.")],
    home: HomeOption,
    address: Address = None,
    as_json: Json = False,
) -> None:
    """Regulator: end a certificate now, and suspend its kind. Earlier decisions still verify."""
    revoked = bf.Regulator(home, address).revoke(certificate, reason)
    show(
        as_json,
        revoked,
        f"Revoked certificate {revoked.id}.",
        f"To let the modeler certify again, run `blindfair certificate lift {revoked.id}`.",
    )


@certificates.command()
def lift(
    certificate: Annotated[str, Argument(help="The revoked certificate's id.")],
    home: HomeOption,
    address: Address = None,
    as_json: Json = False,
) -> None:
    """Regulator: allow certification again after a revocation. The certificate stays revoked."""
    kind = bf.Regulator(home, address).lift(certificate)
    show(as_json, kind, f"Models for {kind.decision} can be certified again.")


@certificates.command()
def kinds(
    home: HomeOption, modeler: Modeler = "", address: Address = None, as_json: Json = False
) -> None:
    """Each kind of decision: the cohort that governs it, and whether it is suspended."""
    from blindfair.operators.certification import PartyCertification

    found = PartyCertification(home, address).kinds(modeler=modeler)
    rows = [(one.decision, one.cohort or "none", one.suspended_by or "") for one in found]
    show(
        as_json,
        found,
        *by_modeler(
            ["kind", "governed by", "suspended by revoking"], rows, [one.modeler for one in found]
        ),
    )


def _standing(certificate: "Certificate") -> str:
    from blindfair.record import now

    reason = certificate.why_not_in_force(now())
    return reason or f"in force until {certificate.valid_until:%Y-%m-%d}"
