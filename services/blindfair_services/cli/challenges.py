"""Rations and suspensions of challenges."""

from typing import Annotated

from typer import Argument, Option

from blindfair_services.cli.common import Address, HomeOption, Json, columns, group, show

app = group("")
challenges = group("See the ration of claims, approve more, or resume.")
app.add_typer(challenges, name="challenges")

CertificateId = Annotated[str, Argument(help="The certificate's id.")]


@challenges.command("list")
def list_challenges(home: HomeOption, address: Address = None, as_json: Json = False) -> None:
    """For each certificate: its challenges without a receipt, and any suspension."""
    from blindfair.operators.decisions import ChallengeKeeper

    states = ChallengeKeeper(home, address).challenges()
    header = ["certificate", "kind", "ration", "answered", "refused", "approved", "suspended"]
    table = columns(header, [list(dict(state).values()) for state in states])
    note = "Half of a ration is for people, and half for the regulator's operator."
    show(as_json, states, *table, "", note)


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
    from blindfair import Modeler

    state = Modeler(home, address).approve_claims(certificate, count)
    show(as_json, state, f"Claims that will be answered past the ration: {state.approved:,}.")


@challenges.command()
def resume(
    certificate: CertificateId, home: HomeOption, address: Address = None, as_json: Json = False
) -> None:
    """Lift this party's suspension. Read its reason first: the other party may have cheated."""
    from blindfair.operators.decisions import ChallengeKeeper

    state = ChallengeKeeper(home, address).resume_challenges(certificate)
    show(as_json, state, f"Resumed challenges under certificate {state.certificate}.")
