"""Listing, fetching and revoking certificates."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from blindfair_services.cli.common import (
    Address,
    HomeOption,
    Json,
    Kind,
    Trust,
    columns,
    group,
    show,
)

if TYPE_CHECKING:
    from blindfair import Certificate

app = group("")
certificates = group("List, fetch and revoke certificates.")
app.add_typer(certificates, name="certificate")


@certificates.command("list")
def list_certificates(home: HomeOption, address: Address = None, as_json: Json = False) -> None:
    """Every certificate that was issued, and whether it is in force."""
    from blindfair.operators.common import Operator

    found = Operator(home, address).certificates()
    rows = [(one.id, one.decision, one.cohort.name, _standing(one)) for one in found]
    show(as_json, found, *columns(["certificate", "kind", "cohort", "standing"], rows))


@certificates.command()
def fetch(
    address: Annotated[str, Option(help="The regulator's public host:port.")],
    trust: Trust,
    out: Annotated[Path, Option(help="The file to write.")] = Path("certificate.json"),
    id: Annotated[str, Option(help="Its id, or the digest in a receipt. [the latest]")] = "",
    kind: Kind = "",
    as_json: Json = False,
) -> None:
    """Anyone: get a certificate as it stands now, with its end if it has one."""
    from blindfair import Registry

    found = Registry(address, trust).certificate(id, decision=kind)
    found.save(out)
    show(as_json, found, f"Wrote {out}: certificate {found.id}, {_standing(found)}.")


@certificates.command()
def revoke(
    certificate: Annotated[str, Argument(help="The certificate's id.")],
    reason: Annotated[str, Option(help="It is written into the certificate.")],
    home: HomeOption,
    address: Address = None,
    as_json: Json = False,
) -> None:
    """Regulator: end a certificate now. Earlier decisions still verify."""
    from blindfair import Regulator

    revoked = Regulator(home, address).revoke(certificate, reason)
    show(as_json, revoked, f"Revoked certificate {revoked.id}.")


def _standing(certificate: "Certificate") -> str:
    from blindfair.record import now

    reason = certificate.why_not_in_force(now())
    return reason or f"in force until {certificate.valid_until:%Y-%m-%d}"
