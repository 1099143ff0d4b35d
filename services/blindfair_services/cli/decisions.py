"""Making decisions, proving them and challenging them."""

import re
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Option

from blindfair.errors import InputError, VerificationError
from blindfair_services.cli.common import (
    INCONCLUSIVE,
    NEGATIVE,
    Address,
    HomeOption,
    IdColumn,
    Json,
    Kind,
    Sheet,
    check_output,
    group,
    pairs,
    people_in,
    progress,
    show,
)
from blindfair_services.cli.people import INVITATION_HELP, user_of

if TYPE_CHECKING:
    from blindfair.operators.decisions import Decision

app = group("")

Features = Annotated[list[str] | None, Option(help="NAME=VALUE. Repeat it.")]
_NEGATIVE_ID = re.compile(r"-[1-9][0-9]{0,199}")
_OUTCOME_CODES = {"matches": 0, "no-answer": INCONCLUSIVE}


@app.command()
def decide(
    home: HomeOption,
    out: Annotated[Path, Option(help="The receipt to write; with --table, a folder.")],
    subject: Annotated[str | None, Option(help="One person's id.")] = None,
    feature: Features = None,
    table: Annotated[Path | None, Option(help="Many people's features.")] = None,
    id_column: IdColumn = "id",
    sheet: Sheet = None,
    kind: Kind = "",
    proof: Annotated[bool, Option(help="Without it, proofs are made on demand.")] = True,
    address: Address = None,
    as_json: Json = False,
) -> None:
    """Modeler: decide with the certified model, with receipts."""
    from blindfair import Modeler, files

    modeler = Modeler(home, address)
    files.check_writable(out, folder=bool(table))
    if subject and feature and not table:
        made = modeler.decide(subject, pairs(feature, "--feature"), decision=kind, prove=proof)
        files.write(out, made.receipt_json, private=True)
        spelled = "favourable" if made.favourable else "unfavourable"
        show(as_json, {"decision": spelled}, f"{spelled.capitalize()}. Wrote {out}.")
    elif table and not subject and not feature:
        with progress("Deciding") as update:
            rows = people_in(table, sheet)
            decided = modeler.decide_all(
                rows, id=id_column, decision=kind, prove=proof, progress=update
            )
        _save_all(decided, out)
        counts = {"decisions": len(decided), "favourable": sum(one.favourable for one in decided)}
        text = "{favourable:,} of {decisions:,} decisions are favourable.".format(**counts)
        show(as_json, counts, f"{text} Wrote decisions.csv and receipts.jsonl to {out}.")
    else:
        raise InputError("Give either --subject with each --feature, or --table.")


@app.command()
def challenge(
    receipt: Annotated[Path | None, Option(help="The receipt, if you have one.")] = None,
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
    as_json: Json = False,
) -> None:
    """Have the regulator check a decision.

    Exits 0 if it matches the certified model, 1 if not, and 6 if the modeler does not answer.
    """
    from blindfair import Claim, Receipt, Registry, Regulator, cells, files

    if out:
        check_output(out, *filter(None, [receipt]))
    evidence: Receipt | Claim
    if receipt and not claimed:
        evidence = Receipt.load(receipt)
        if kind and cells.key(kind) != cells.key(evidence.kind):
            raise VerificationError(
                f"The receipt is for another kind of decision: {evidence.kind}."
            )
    elif claimed and not receipt:
        evidence = Claim(pairs(feature, "--feature"), claimed == "favourable", kind, decided)
    else:
        raise InputError("Give either --receipt, or --decision with each --feature.")
    if invitation:
        outcome = user_of(invitation).challenge(evidence).outcome
    elif home:
        outcome = Regulator(home, address).challenge(evidence, subject).outcome
    elif trust and address and isinstance(evidence, Receipt):
        outcome = Registry(address, trust).challenge(evidence).outcome
    else:
        raise InputError("Give your --invitation. With a receipt, --address and --trust will do.")
    if out:
        files.write(out, outcome.to_json(), private=True)  # it holds the person's features
    remarks = (f"{name}: {remark}." for name, remark in outcome.remarks.items())
    show(as_json, outcome, outcome.summary, *remarks)
    raise typer.Exit(_OUTCOME_CODES.get(outcome.result, NEGATIVE))


def write_decisions(folder: Path, ids: list[str], favourable: list[bool]) -> None:
    """decisions.csv is for programs to join on: no byte order mark, and -5 stays -5."""
    from blindfair import files
    from blindfair.pages import spreadsheet

    rows = spreadsheet.render(
        [
            {"id": int(id) if _NEGATIVE_ID.fullmatch(id) else id, "decision": int(decision)}
            for id, decision in zip(ids, favourable, strict=True)
        ]
    )
    files.write(folder / "decisions.csv", rows.removeprefix("\ufeff"), private=True)


def _save_all(decided: list["Decision"], folder: Path) -> None:
    from blindfair import files

    files.make_folder(folder)
    # JSON text holds no raw line break, so dropping them puts each receipt on one line.
    receipts = "".join(one.receipt_json.replace("\n", "") + "\n" for one in decided)
    files.write(folder / "receipts.jsonl", receipts, private=True)
    write_decisions(folder, [one.subject for one in decided], [one.favourable for one in decided])
