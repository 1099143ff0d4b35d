"""Checking and showing receipts, certificates, reports and outcomes."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from blindfair.errors import InputError, VerificationError
from blindfair_services.cli.common import (
    Address,
    HomeOption,
    Json,
    Trust,
    check_output,
    columns,
    group,
    say,
    show,
)
from blindfair_services.cli.results import print_document

if TYPE_CHECKING:
    pass

app = group("")
receipts = group("Check a receipt offline, or add its proof.")

app.add_typer(receipts, name="receipt")


ReceiptFile = Annotated[Path, Argument(help="The receipt.")]
_STALE = "A saved copy cannot show a later revocation. `blindfair certificate fetch` can."
_FORMATS = {
    "blindfair.receipt": "Receipt",
    "blindfair.certificate": "Certificate",
    "blindfair.audit-report": "AuditReport",
    "blindfair.outcome": "Outcome",
    "blindfair.frontier": "Frontier",
}


@receipts.command("verify")
def verify_receipt(
    receipt: ReceiptFile,
    certificate: Annotated[Path, Option(help="The certificate that the receipt names.")],
    trust: Trust,
    as_json: Json = False,
) -> None:
    """Check that the certified model made this decision. No daemon is needed."""
    import blindfair as bf
    from blindfair.documents.certificate import spelled

    checked, issued = bf.Receipt.load(receipt), bf.Certificate.load(certificate)
    checks = bf.verify_receipt(checked, issued, bf.load_root(trust))
    facts = [
        ("kind", checked.kind),
        ("subject", checked.subject),
        ("date", spelled(checked.date)),
        ("modeler", issued.modeler.name),
        ("regulator", issued.regulator.name),
        ("certificate", issued.id),
    ]
    remarks = issued.encoding.remarks(checked.features)
    used = [(name, value, remarks.get(name)) for name, value in checked.features.items()]
    lines = [
        "Valid: the certified model makes this decision on these features.",
        "",
        *columns(["decision", checked.decision], facts),
        "",
        *columns(["feature", "value that was used", "remark" * bool(remarks)], used),
        "",
        issued.summary,
    ]
    statement = checked.model_dump(
        mode="json", include={"kind", "subject", "date", "decision", "features"}
    )
    show(as_json, {"valid": True, **statement, "remarks": remarks, "checks": checks}, *lines)


@receipts.command()
def prove(
    receipt: ReceiptFile, home: HomeOption, address: Address = None, as_json: Json = False
) -> None:
    """Modeler: add the proof to a receipt that was issued without one."""
    from blindfair import Modeler, Receipt, files

    proved = Modeler(home, address).prove(Receipt.load(receipt))
    files.write(receipt, proved.to_json(), private=True)
    show(as_json, proved, f"Added the proof to {receipt}.")


@app.command()
def verify(
    file: Annotated[Path, Argument(help="A receipt, certificate, audit report or outcome.")],
    trust: Trust,
    certificate: Annotated[Path | None, Option(help="For a receipt: its certificate.")] = None,
    as_json: Json = False,
) -> None:
    """Check a signed file offline.

    Exits 1, with the reason, if anything is off.
    """
    import blindfair as bf
    from blindfair.record import now

    document, root = _load(file), bf.load_root(trust)
    if isinstance(document, bf.Receipt):
        if certificate is None:
            raise InputError("A receipt is checked against its --certificate. Give that too.")
        return verify_receipt(file, certificate, trust, as_json)
    if isinstance(document, bf.Certificate):
        document.verify(root)
        if reason := document.why_not_in_force(now()):
            raise VerificationError(f"The certificate is genuine but not in force: {reason}.")
    elif hasattr(document, "check_signature"):
        document.check_signature(root, "regulator")
    else:
        raise InputError(f"{file} is not signed, so there is nothing to verify.")
    text = f"Valid: the regulator signed {file}. {getattr(document, 'summary', '')}"
    caveat = [_STALE] * isinstance(document, bf.Certificate)
    return show(as_json, {"valid": True, "format": document.format}, text.strip(), *caveat)


@app.command("show")
def show_document(
    file: Annotated[Path, Argument(help="A certificate, audit report or frontier.")],
    html: Annotated[Path | None, Option(help="Write a self-contained web page.")] = None,
    csv: Annotated[Path | None, Option(help="Write a spreadsheet.")] = None,
    as_json: Json = False,
) -> None:
    """Print a file as tables, or convert it. This does not check its signature."""
    from blindfair import files, pages

    document = _load(file)
    if not isinstance(document, pages.Showable):
        raise InputError("Only certificates, audit reports and frontiers can be shown.")
    forms = {path: form for path, form in ((html, pages.to_html), (csv, pages.to_csv)) if path}
    for path in forms:
        check_output(path, file)
    for path, form in forms.items():
        files.write(path, form(document))
    if forms or as_json:
        show(as_json, document, *(f"Wrote {path}." for path in forms))
    else:
        print_document(document)
    if hasattr(document, "signature") and not as_json:
        say("", "The signature was not checked. Use `blindfair verify` for that.")


def _load(file: Path) -> Any:
    import blindfair
    from blindfair import files

    content = files.read(file)
    try:
        kind = _FORMATS[json.loads(content)["format"]]
    except (ValueError, KeyError, TypeError, RecursionError):
        raise InputError(
            f"{file} is not a receipt, certificate, audit report, outcome or frontier."
        ) from None
    return getattr(blindfair, kind).load(file)
