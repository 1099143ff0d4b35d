"""Checking and showing receipts, certificates, reports and outcomes."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import blindfair as bf
from blindfair import files
from blindfair.errors import InputError, VerificationError
from blindfair_services.cli import receipts
from blindfair_services.cli.common import Json, Trust, group, say, show
from blindfair_services.cli.results import print_document

if TYPE_CHECKING:
    from blindfair.documents.signing import Document

app = group("")
app.add_typer(receipts.app)

_STALE = "A saved copy cannot show a later revocation. `blindfair certificate fetch` can."
_FORMATS = {
    "blindfair.receipt": "Receipt",
    "blindfair.certificate": "Certificate",
    "blindfair.audit-report": "AuditReport",
    "blindfair.outcome": "Outcome",
    "blindfair.outside-receipt": "OutsideReceipt",
    "blindfair.outside-outcome": "OutsideOutcome",
    "blindfair.frontier": "Frontier",
    "blindfair.monitoring-report": "MonitoringReport",
    "blindfair.spot-check": "SpotCheck",
    "blindfair.monitoring-history": "MonitoringHistory",
}


@app.command()
def verify(
    file: Annotated[Path, Argument(help="A receipt, certificate, report, outcome or frontier.")],
    trust: Trust,
    certificate: Annotated[Path | None, Option(help="For a receipt: its certificate.")] = None,
    outcome: receipts.Outcomes = None,
    as_json: Json = False,
) -> None:
    """Check a signed file offline.

    Exits 1, with the reason, if anything is off.
    """
    from blindfair.crypto.identity import Party
    from blindfair.documents.signing import SignedDocument
    from blindfair.record import now

    document = None if receipts.holds_many(file) else _load(file)
    if document is None or isinstance(document, bf.Receipt | bf.OutsideReceipt):
        return receipts.verify(file, trust, certificate, outcome, as_json)
    if certificate or outcome:
        raise InputError("--certificate and --outcome apply only to receipts. Leave them out.")
    root = bf.load_root(trust)
    party: Party = "modeler" if isinstance(document, bf.Frontier) else "regulator"
    if isinstance(document, bf.Certificate):
        document.verify(root)
        if reason := document.why_not_in_force(now()):
            raise VerificationError(f"The certificate is genuine but not in force: {reason}.")
    elif isinstance(document, SignedDocument):
        document.check_signature(root, party)
    else:
        raise InputError(f"{file} is not signed, so there is nothing to verify.")
    text = f"Valid: the {party} signed {file}. {getattr(document, 'summary', '')}"
    caveat = [_STALE] if isinstance(document, bf.Certificate) else []
    return show(as_json, {"valid": True, "format": document.format}, text.strip(), *caveat)


@app.command("show")
def show_document(
    file: Annotated[Path, Argument(help="A receipt, certificate, audit report or frontier.")],
    html: Annotated[Path | None, Option(help="Write a self-contained web page.")] = None,
    csv: Annotated[Path | None, Option(help="Write a spreadsheet.")] = None,
    as_json: Json = False,
) -> None:
    """Print a file as tables, or convert it. This does not check its signature."""
    from blindfair import pages

    document = receipts.one_receipt(file) if receipts.holds_many(file) else _load(file)
    if isinstance(document, bf.OutsideReceipt):
        raise InputError("An outside system's receipt has no page. Use `blindfair verify` on it.")
    if not isinstance(document, pages.Showable):
        raise InputError("Only receipts, certificates, audit reports and frontiers can be shown.")
    forms = {path: form for path, form in ((html, pages.to_html), (csv, pages.to_csv)) if path}
    files.check_distinct([html, csv], [file])
    for path in forms:
        files.check_writable(path)
    for path, form in forms.items():
        files.write(path, form(document), private=isinstance(document, bf.Receipt))
    if forms or as_json:
        show(as_json, document, *(f"Wrote {path}." for path in forms))
    else:
        print_document(document)
    if hasattr(document, "signature") and not as_json:
        say("", "The signature was not checked. Use `blindfair verify` for that.")


def _load(file: Path) -> "Document":
    from blindfair.record import parse_json

    content = files.read(file)
    try:
        kind = _FORMATS[parse_json(content)["format"]]
    except InputError:
        raise
    except (ValueError, KeyError, TypeError):
        raise InputError(
            f"{file} is not a receipt, certificate, audit report, outcome or frontier."
        ) from None
    document: Document = getattr(bf, kind).load(file)
    return document
