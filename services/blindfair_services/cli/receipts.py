"""Checking receipts offline, and adding a proof."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

import blindfair as bf
from blindfair import files
from blindfair.errors import InputError
from blindfair_services.cli.common import (
    INCONCLUSIVE,
    NEGATIVE,
    Address,
    HomeOption,
    Json,
    Trust,
    columns,
    group,
    show,
)

if TYPE_CHECKING:
    from blindfair import Certificate, OutsideReceipt, Receipt
    from blindfair.receipt.batch import BatchCheck
    from blindfair.receipt.disputed import UnreadableReceipt

app = group("")
receipts = group("Check receipts offline, or add a proof.")
app.add_typer(receipts, name="receipt")

Outcomes = Annotated[
    list[Path] | None,
    Option("--outcome", help="Of a challenge, in place of a proof. Trees need one for a receipt."),
]
_FAULTS_SHOWN = 20


def holds_many(file: Path) -> bool:
    return file.suffix.lower() == ".jsonl"


def one_receipt(file: Path) -> "Receipt":
    _refuse_many(file)
    return bf.Receipt.load(file)


def disputed_receipt(file: Path) -> "Receipt | OutsideReceipt | UnreadableReceipt":
    from blindfair.receipt.disputed import read_disputed
    from blindfair.receipt.link import receipt_in

    _refuse_many(file)
    content = files.read(file)
    try:
        return read_disputed(receipt_in(content))
    except InputError as error:
        raise InputError(f"{file}: {error}") from None


def _refuse_many(file: Path) -> None:
    if holds_many(file):
        raise InputError(f"{file} holds a receipt on each line. Save the one you mean as .json.")


@receipts.command()
def verify(
    receipt: Annotated[Path, Argument(help="A receipt, or a .jsonl file with one on each line.")],
    trust: Trust,
    certificate: Annotated[Path | None, Option(help="The one that the receipt names.")] = None,
    outcome: Outcomes = None,
    as_json: Json = False,
) -> None:
    """Check that the certified model made this decision. No daemon is needed.

    Exits 1 if anything is off, and 6 if a tree model's receipt still needs its challenge.
    An outside system's receipts have no certificate, and for them --trust is modeler.pem.
    """
    from blindfair.receipt.batch import verify_lines

    if certificate is None:
        _verify_outside(receipt, trust, outcome, as_json)
        return
    issued, root = bf.Certificate.load(certificate), bf.load_root(trust)
    outcomes = [bf.Outcome.load(path) for path in outcome or ()]
    if holds_many(receipt):
        _show_batch(verify_lines(receipt, issued, root, outcomes), as_json)
    elif len(outcomes) > 1:
        raise InputError("One receipt takes one --outcome.")
    else:
        checked = bf.Receipt.load(receipt)
        _show_one(checked, issued, bf.verify_receipt(checked, issued, root, *outcomes), as_json)


@receipts.command()
def prove(
    receipt: Annotated[Path, Argument(help="The receipt.")],
    home: HomeOption,
    address: Address = None,
    as_json: Json = False,
) -> None:
    """Modeler: add the proof to a receipt that was issued without one."""
    proved = bf.Modeler(home, address).prove(one_receipt(receipt))
    files.write(receipt, proved.to_json(), private=True)
    show(as_json, proved, f"Added the proof to {receipt}.")


def _verify_outside(file: Path, trust: Path, outcomes: list[Path] | None, as_json: bool) -> None:
    from blindfair.documents.outside import is_outside
    from blindfair.receipt.batch import NEEDS_CERTIFICATE, verify_outside_lines

    if outcomes or not (holds_many(file) or is_outside(files.read(file))):
        raise InputError(NEEDS_CERTIFICATE)
    if holds_many(file):
        _show_batch(verify_outside_lines(file, bf.load_root(trust)), as_json)
        return
    receipt = bf.OutsideReceipt.load(file)
    receipt.verify(bf.load_root(trust))
    text = f"Valid: the modeler signed this {receipt.decision} decision of {receipt.system}."
    show(as_json, {"valid": True, "format": receipt.format}, text)


def _show_one(
    receipt: "Receipt", certificate: "Certificate", checks: tuple[str, ...], as_json: bool
) -> None:
    from blindfair.documents.certificate import spelled
    from blindfair.receipt.remarks import remarks_on

    facts = [
        ("kind", receipt.kind),
        ("subject", receipt.subject),
        ("date", spelled(receipt.date)),
        ("modeler", certificate.modeler.name),
        ("regulator", certificate.regulator.name),
        ("certificate", certificate.id),
    ]
    if receipt.reason_words:
        facts[:0] = [
            (f"reason {one.code}", f"{one.sentence} (as the modeler chose it)")
            for one in receipt.reason_words
        ]
    elif receipt.reasons:
        facts.insert(0, ("reasons", f"{', '.join(receipt.reasons)} (as the modeler states them)"))
    remarks = remarks_on(certificate, receipt.features)  # not the modeler's own
    used = [(name, value, remarks.get(name)) for name, value in receipt.features.items()]
    lines = [
        "Valid: the certified model makes this decision on these features.",
        "",
        *columns(["decision", receipt.decision], facts),
        "",
        *columns(["feature", "value that was used", "remark" if remarks else ""], used),
        "",
        certificate.summary,
    ]
    statement = receipt.model_dump(
        mode="json",
        include={"kind", "subject", "date", "decision", "reasons", "reason_words", "features"},
    )
    show(as_json, {"valid": True, **statement, "remarks": remarks, "checks": checks}, *lines)


def _show_batch(found: "BatchCheck", as_json: bool) -> None:
    lines = [f"{found.proved:,} of {found.receipts:,} receipts are valid."]
    if found.unproven:
        lines.append(
            f"{found.unproven:,} more are signed and in order, but a tree model's decision is "
            "verified by a challenge. Give the --outcome of each."
        )
    if found.remarks:
        counts = ", ".join(f"{name} {count:,}" for name, count in found.remarks.items())
        lines.append(f"Receipts with a remark, by feature: {counts}.")
    faults = [f"Line {line:,}: {fault}" for line, fault in found.faults.items()]
    lines += faults[:_FAULTS_SHOWN]
    if len(faults) > _FAULTS_SHOWN:
        lines.append(f"{len(faults) - _FAULTS_SHOWN:,} more lines fail. --json lists them all.")
    show(as_json, {"valid": found.valid, **vars(found)}, *lines)
    if not found.valid:
        raise typer.Exit(NEGATIVE if found.faults else INCONCLUSIVE)
