"""Making decisions, proving them and challenging them."""

from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Option

import blindfair as bf
from blindfair import cells, files
from blindfair.errors import InputError, VerificationError
from blindfair_services.cli.common import (
    INCONCLUSIVE,
    NEGATIVE,
    Address,
    HomeOption,
    Json,
    Kind,
    Modeler,
    group,
    pairs,
    progress,
    show,
)
from blindfair_services.cli.people import INVITATION_HELP, user_of
from blindfair_services.cli.reading import PLAIN, TableOptions, reads_table
from blindfair_services.cli.receipt_links import NEGATIVE_ID, link_lines, link_table, links_file
from blindfair_services.cli.receipts import disputed_receipt

if TYPE_CHECKING:
    from blindfair.operators.decisions import Decision

app = group("")

Features = Annotated[list[str] | None, Option(help="NAME=VALUE. Repeat it.")]
_DECISIONS, _RECEIPTS = "decisions.csv", "receipts.jsonl"
_OUTCOME_CODES = {
    "matches": 0,
    "counted": 0,
    "not-audited": 0,
    "not-in-cohort": 0,
    "over-budget": 0,
    "erased": 0,
    "not-on-record": 0,
    "pending": INCONCLUSIVE,
    "no-answer": INCONCLUSIVE,
    "cannot-check": INCONCLUSIVE,
}


@app.command()
@reads_table
def decide(
    home: HomeOption,
    out: Annotated[Path, Option(help="The receipt to write; with --table, a folder.")],
    subject: Annotated[str | None, Option(help="One person's id.")] = None,
    feature: Features = None,
    table: Annotated[Path | None, Option(help="Many people's features.")] = None,
    id_column: Annotated[str | None, Option("--id", help="The table's column of ids. [id]")] = None,
    reading: TableOptions = PLAIN,
    kind: Kind = "",
    proof: Annotated[bool, Option(help="Without it, proofs are made on demand.")] = True,
    address: Address = None,
    as_json: Json = False,
) -> None:
    """Modeler: decide with the certified model, with receipts.

    If it breaks off, run it again: you get the same receipts, and nothing is logged twice.
    """
    modeler = bf.Modeler(home, address)
    files.check_writable(out, folder=bool(table))
    if subject and feature and not table:
        reading.refuse()
        _refuse("--table", id=id_column)
        files.check_distinct([out], [home])
        with modeler.delivering():
            made = modeler.decide(subject, pairs(feature, "--feature"), decision=kind, prove=proof)
            files.write(out, made.receipt_json, private=True)
        spelled = "favourable" if made.favourable else "unfavourable"
        show(
            as_json,
            {
                "decision": spelled,
                "link": made.link,
                "reasons": made.reasons,
                "reason_words": made.reason_words,
                "remarks": made.remarks,
            },
            f"{spelled.capitalize()}. Wrote {out}.",
            *_reason_lines(made),
            *_remark_lines(made.remarks),
            *link_lines(made.link),
        )
    elif table and not subject and not feature:
        links = links_file(out / _RECEIPTS)
        files.check_distinct([out, out / _DECISIONS, out / _RECEIPTS, links], [table, home])
        with modeler.delivering(), progress("Deciding") as update:
            decided = modeler.decide_all(
                reading.table(table, id_column or "id"),
                id=id_column or "id",
                decision=kind,
                prove=proof,
                progress=update,
            )
            warnings = _save_all(decided, out)
        survey, favourable = decided.survey, sum(one.favourable for one in decided)
        counts = {"decisions": len(decided), "favourable": favourable}
        show(
            as_json,
            {**counts, "unread": survey.unread, "outside_schema": survey.outside},
            f"{favourable:,} of {len(decided):,} decisions are favourable. "
            f"Wrote {_DECISIONS}, {_RECEIPTS} and {links.name} to {out}.",
            *warnings,
            *survey.lines(),
        )
    else:
        raise InputError("Give either --subject with each --feature, or --table.")


@app.command()
def challenge(
    receipt: Annotated[Path | None, Option(help="A file with the receipt or its link.")] = None,
    claimed: Annotated[
        Literal["favourable", "unfavourable"] | None,
        Option("--decision", help="Without a receipt: the decision that you were given."),
    ] = None,
    feature: Features = None,
    decided: Annotated[datetime | None, Option(help="When, in local time. [now]")] = None,
    kind: Kind = "",
    invitation: Annotated[str | None, Option(help=INVITATION_HELP)] = None,
    trust: Annotated[Path | None, Option(help="With a receipt: regulator.pem.")] = None,
    address: Annotated[str | None, Option(help="The regulator's host:port.")] = None,
    home: Annotated[Path | None, Option(help="The regulator's operator, for a person.")] = None,
    subject: Annotated[str, Option(help="With --home: that person's id.")] = "",
    out: Annotated[Path | None, Option(help="The signed outcome to write.")] = None,
    modeler: Modeler = "",
    as_json: Json = False,
) -> None:
    """Have the regulator check a decision.

    Exits 0 if it matches the certified model and no audit miscounted it, 1 if not, and 6 if the
    modeler has not answered. The regulator then keeps trying, so run it again later.
    """
    from blindfair.documents.outside import OutsideReceipt
    from blindfair.receipt.disputed import UnreadableReceipt

    if out:
        files.check_writable(out)
        files.check_distinct([out], [receipt, trust, home, invitation])
    evidence: bf.Receipt | OutsideReceipt | UnreadableReceipt | bf.Claim
    if receipt and not claimed:
        _refuse("--decision", feature=feature, decided=decided, subject=subject, modeler=modeler)
        evidence = disputed_receipt(receipt)
        if not isinstance(evidence, bf.Receipt):
            _refuse("--decision", kind=kind)
        elif kind and cells.key(kind) != cells.key(evidence.kind):
            raise VerificationError(
                f"The receipt is for another kind of decision: {evidence.kind}."
            )
    elif claimed and not receipt:
        evidence = bf.Claim(pairs(feature, "--feature"), claimed == "favourable", kind, decided)
    else:
        raise InputError("Give either --receipt, or --decision with each --feature.")
    if invitation:
        _refuse(
            "a challenge without --invitation",
            home=home,
            trust=trust,
            address=address,
            subject=subject,
            modeler=modeler,
        )
        outcome = user_of(invitation).challenge(evidence).outcome
    elif home:
        _refuse("a challenge without --home", trust=trust)
        outcome = bf.Regulator(home, address).challenge(evidence, subject, modeler=modeler).outcome
    elif trust and address and not isinstance(evidence, bf.Claim):
        outcome = bf.Registry(address, trust).challenge(evidence).outcome
    else:
        raise InputError("Give your --invitation. With a receipt, --address and --trust will do.")
    if out:
        files.write(out, outcome.to_json(), private=True)  # it holds the person's features
    remarks = outcome.remarks if isinstance(outcome, bf.Outcome) else {}
    show(as_json, outcome, outcome.summary, *_remark_lines(remarks))
    results = [outcome.result, *(finding.result for finding in outcome.audits)]
    codes = {_OUTCOME_CODES.get(result, NEGATIVE) for result in results}
    raise typer.Exit(NEGATIVE if NEGATIVE in codes else max(codes))


def write_decisions(folder: Path, ids: list[str], favourable: list[bool]) -> None:
    """decisions.csv is for programs to join on: no byte order mark, and -5 stays -5."""
    from blindfair.pages import spreadsheet

    rows = spreadsheet.render(
        [
            {"id": int(id) if NEGATIVE_ID.fullmatch(id) else id, "decision": int(decision)}
            for id, decision in zip(ids, favourable, strict=True)
        ]
    )
    files.write(folder / _DECISIONS, rows.removeprefix("\ufeff"), private=True)


def _refuse(needed: str, **options: object) -> None:
    for name, value in options.items():
        if value:
            raise InputError(f"--{name} applies only to {needed}. Leave it out.")


def _reason_lines(made: "Decision") -> list[str]:
    if made.reason_words:
        return ["Main reasons:", *(f"  {one.code}: {one.sentence}" for one in made.reason_words)]
    return [f"Main reasons: {', '.join(made.reasons)}."] if made.reasons else []


def _remark_lines(remarks: Mapping[str, str]) -> list[str]:
    return [f"{name}: {remark}." for name, remark in sorted(remarks.items())]


def _save_all(decided: list["Decision"], folder: Path) -> list[str]:
    """Returns what to know about the links."""
    files.make_folder(folder)
    with files.writing(folder / _RECEIPTS, private=True) as file:
        # JSON text holds no raw line break, so dropping them puts each receipt on one line.
        file.writelines(one.receipt_json.replace("\n", "").encode() + b"\n" for one in decided)
    write_decisions(folder, [one.subject for one in decided], [one.favourable for one in decided])
    with link_table(folder / _RECEIPTS) as links:
        for one in decided:
            links.add(one.subject, one.favourable, one.link)
    return links.warnings
