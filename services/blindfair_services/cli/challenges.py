"""Cases, rations and suspensions of challenges."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import blindfair as bf
from blindfair import files
from blindfair_services.cli.common import (
    Address,
    HomeOption,
    Json,
    Modeler,
    by_modeler,
    columns,
    group,
    show,
)

app = group("")
challenges = group("See cases and the ration of claims, approve more, or resume.")
app.add_typer(challenges, name="challenges")

CertificateId = Annotated[str, Argument(help="The certificate's id.")]


@challenges.command("list")
def list_challenges(
    home: HomeOption, modeler: Modeler = "", address: Address = None, as_json: Json = False
) -> None:
    """For each certificate: its challenges without a receipt, and any suspension."""
    from blindfair.operators.decisions import ChallengeKeeper

    states = ChallengeKeeper(home, address).challenges(modeler=modeler)
    header = ["certificate", "kind", "ration", "answered", "refused", "approved", "suspended"]
    rows = [list(state.model_dump(exclude={"modeler"}).values()) for state in states]
    table = by_modeler(header, rows, [state.modeler for state in states])
    note = "Half of a ration is for people, and half for the regulator's operator."
    show(as_json, states, *table, "", note)


@challenges.command()
def cases(
    home: HomeOption,
    out: Annotated[Path | None, Option(help="A folder for each outcome and receipt.")] = None,
    modeler: Modeler = "",
    address: Address = None,
    as_json: Json = False,
) -> None:
    """Regulator: the challenged decisions that did not match, or that wait for an answer."""
    if out:
        files.check_writable(out, folder=True)
    found = bf.Regulator(home, address).cases(modeler=modeler)
    listed = [
        {
            "case": case.id,
            "modeler": case.modeler,
            "opened": case.opened.isoformat(timespec="seconds"),
            "result": case.result,
            "kind": case.outcome.kind
            if isinstance(case.outcome, bf.Outcome)
            else case.outcome.receipt.system,
            "subject": case.disputed.subject,
            "evidence": "receipt" if case.receipt_json else "claim",
        }
        for case in found
    ]
    lines = ["There are no cases."]
    if found:
        lines = columns(list(listed[0]), [list(row.values()) for row in listed])
    if out and found:
        files.make_folder(out)
        for case in found:
            files.write(out / f"{case.id}.outcome.json", case.outcome.to_json(), private=True)
            if case.receipt_json:
                files.write(out / f"{case.id}.receipt.json", case.receipt_json, private=True)
        lines += ["", f"Wrote their outcomes and receipts to {out}. Erasure does not reach those."]
    whole = [
        row
        | {"cohort": case.cohort, "erased_by": case.erased_by.isoformat(), "outcome": case.outcome}
        for row, case in zip(listed, found, strict=True)
    ]
    show(as_json, whole, *lines)


@challenges.command()
def approve(
    certificate: CertificateId,
    home: HomeOption,
    count: Annotated[int, Option(min=0, help="How many. It replaces any that are left.")] = 1,
    address: Address = None,
    as_json: Json = False,
) -> None:
    """Modeler: answer challenges without a receipt past the ration.

    Each answer tells one bit about the model.
    """
    state = bf.Modeler(home, address).approve_claims(certificate, count)
    show(as_json, state, f"Claims that will be answered past the ration: {state.approved:,}.")


@challenges.command()
def resume(
    certificate: CertificateId, home: HomeOption, address: Address = None, as_json: Json = False
) -> None:
    """Lift this party's suspension. Read its reason first: the other party may have cheated."""
    from blindfair.operators.decisions import ChallengeKeeper

    state = ChallengeKeeper(home, address).resume_challenges(certificate)
    show(as_json, state, f"Resumed challenges under certificate {state.certificate}.")
