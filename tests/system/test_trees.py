"""Tree ensembles between real daemons: certification, receipts, challenges and cheaters."""

import json
from contextlib import suppress

import polars as pl
import pytest
from typer.testing import CliRunner

import blindfair as bf
from blindfair.errors import CheckFailedError
from blindfair.families.trees.plain import Cut, build_ensemble
from blindfair.people.disputes import dispute
from blindfair.receipt import UnprovenError
from blindfair.v1.peer_pb2 import AnswerChallengeRequest, DeliverRequest, Delivery
from blindfair.v1.peer_pb2_grpc import ModelerPeerServiceStub
from blindfair_services.challenges.interactive import DecisionVerifier
from blindfair_services.cli import app
from blindfair_services.engine import equality
from blindfair_services.jobs.link import PeerLink
from blindfair_services.runtime.home import Home
from tests.families.cheaters import example
from tests.system.world import AlteredWorld, eventually

EXACT = bf.Privacy(exact=True)


def certify(world):
    cohort = world.cohort(privacy=EXACT, max_attempts=10)
    model = bf.Model.of(example(cohort.table))
    return cohort, model, world.modeler.certify(cohort.name, model).certificate


@pytest.fixture(scope="module")
def certified(shared_world):
    shared_world.revive()
    return certify(shared_world)


def receipt_for(world, cohort, income, skill=0):
    features = {"income": income, "skill": skill}
    return world.modeler.decide("someone", features, decision=cohort.name).receipt


def suspension(operator, certificate):
    return next(
        one for one in operator.challenges() if one.certificate == certificate.id
    ).suspension


def run(*arguments):
    """The exit code, and the output or the error."""
    result = CliRunner().invoke(app, [str(argument) for argument in arguments])
    if isinstance(result.exception, bf.BlindfairError):
        return result.exception.exit_code, str(result.exception)
    assert result.exception is None or isinstance(result.exception, SystemExit), result.exception
    return result.exit_code, result.output


def test_unfair_trees_fail(world, certified):
    cohort, _, _ = certified
    unfair = build_ensemble([Cut("income", 39.5, -1.0, 1.0, True)], cohort.table)
    assert world.modeler.certify(cohort.name, bf.Model.of(unfair)).verdict == "fail"


def test_a_receipt_is_signed_at_once_and_verified_by_a_challenge(world, certified):
    cohort, _, certificate = certified
    root = world.regulator.root
    decided = world.modeler.decide_all(cohort.table, id="id", decision=cohort.name)
    assert [one.favourable for one in decided] == (cohort.table["skill"] >= 5).to_list()
    receipt, other = decided[0].receipt, decided[10].receipt
    assert (receipt.reasons[0], other.reasons) == ("skill", ())
    with pytest.raises(UnprovenError, match="challenge"):
        bf.verify_receipt(receipt, certificate, root)

    first, again = (bf.Registry(world.public_address, root).challenge(receipt) for _ in range(2))
    assert first.outcome.result == again.outcome.result == "matches"
    assert first.bytes > 0 == again.bytes
    assert "regulator signed" in bf.verify_receipt(receipt, certificate, root, first.outcome)[-1]
    with pytest.raises(bf.VerificationError, match="another decision"):
        bf.verify_receipt(other, certificate, root, first.outcome)
    forged = first.outcome.model_copy(
        update=dict(other.model_dump(include={"subject", "features", "decision"}))
    )
    with pytest.raises(bf.VerificationError, match="altered"):
        bf.verify_receipt(other, certificate, root, forged)


def test_a_claim_of_the_other_decision_does_not_match(world, certified):
    cohort, _, _ = certified
    claim = bf.Claim({"income": "", "skill": 2}, True, cohort.name)
    outcome = bf.User(cohort.invitations[0]).challenge(claim).outcome
    assert outcome.result == "does-not-match"
    assert "certified on" in outcome.remarks["income"]


def test_the_commands(world, certified, tmp_path):
    cohort, _, certificate = certified
    home, trust = world.home("modeler"), world.home("regulator") / "regulator.pem"
    table, lines, one = (
        tmp_path / "decisions.csv",
        tmp_path / "d/receipts.jsonl",
        tmp_path / "r.json",
    )
    outcome, page = tmp_path / "outcome.json", tmp_path / "page.html"
    certificate.save(tmp_path / "certificate.json")
    against = ["--certificate", tmp_path / "certificate.json", "--trust", trust]
    decide = ["decide", "--home", home, "--kind", cohort.name, "--table", table, "--out"]
    rows = pl.DataFrame({"id": ["<b>a", "b", "c"], "income": [11, 20, 9000], "skill": [0, 9, 9]})
    rows.write_csv(table)

    code, said = run(*decide, tmp_path)
    assert (code, "overwrite" in said, table.read_text()) == (2, True, rows.write_csv())
    code, said = run(*decide, lines.parent, "--json")
    assert (code, json.loads(said)["outside_schema"]) == (0, {"income": 1})
    code, said = run("receipt", "verify", lines, *against)
    assert (code, "3 more are signed" in said, "income 1" in said) == (6, True, True)

    one.write_text(lines.read_text().splitlines()[0])
    assert run("receipt", "verify", one, *against)[0] == 6
    public = ["--address", world.public_address, "--trust", trust]
    assert run("challenge", "--receipt", one, *public, "--out", outcome)[0] == 0
    assert run("challenge", "--receipt", one, *public, "--feature", "skill=9")[0] == 2
    code, said = run("verify", one, *against, "--outcome", outcome)
    assert (code, "skill, income" in said) == (0, True)
    lines.write_text(lines.read_text().replace('"20"', '"21"'))
    code, said = run("receipt", "verify", lines, *against, "--outcome", outcome)
    assert (code, "1 of 3" in said, "Line 2: " in said) == (1, True, True)

    assert run("show", one, "--html", page)[0] == 0
    html = page.read_text()
    assert ("1. skill" in html, "&lt;b&gt;a" in html, "<b>a" in html) == (True, True, False)
    assert page.stat().st_mode & 0o077 == 0
    assert certificate.id in run("challenges", "list", "--home", home)[1]
    assert run("challenges", "approve", certificate.id, "--home", home, "--count", 2)[0] == 0
    assert run("challenges", "resume", certificate.id, "--home", home)[0] == 2


def test_a_table_that_the_model_mostly_cannot_read_is_refused(world, certified):
    cohort, _, _ = certified
    in_cents = cohort.table.with_columns(pl.col("income") * 100)
    with pytest.raises(bf.InputError, match="cannot read column 'income'"):
        world.modeler.decide_all(in_cents, id="id", decision=cohort.name)


def wrong_guess(run, check, value):
    """As a regulator that garbled another circuit, and does not admit that its guess failed."""
    _, point = equality._blind(run, check, value + b"?")
    run.channel.send("equality point", point)
    run.channel.send("equality proof", bytes(32))
    run.channel.receive("equality point", 32)


def hangs_up(run, check, value):
    """Once it can tell that its guess was wrong."""
    run.channel.send("equality point", equality._blind(run, check, value + b"?")[1])
    run.channel.receive("equality point", 32)
    run.channel.receive("equality proof", 32)
    raise CheckFailedError(check)


@pytest.mark.parametrize(("ending", "reason"), [(wrong_guess, "decision"), (hangs_up, "stopped")])
def test_a_regulator_gets_one_guess_until_the_modelers_operator_resumes(
    world, certified, monkeypatch, ending, reason
):
    cohort, _, certificate = certified
    receipt = receipt_for(world, cohort, 30 + len(reason))
    request = AnswerChallengeRequest(dispute=dispute(receipt, ""))
    altered = DecisionVerifier(world.connection("regulator", "modeler"), None, None)
    monkeypatch.setattr(equality, "verify", ending)
    with suppress(CheckFailedError):
        altered._run(PeerLink("modeler", 20), certificate, receipt.features, request)
    assert world.regulator.challenge(receipt).outcome.result == "pending"
    assert reason in suspension(world.modeler, certificate)
    world.modeler.resume_challenges(certificate.id)
    assert world.regulator.challenge(receipt).outcome.result == "matches"


def test_an_altered_modeler_gets_no_certificate_and_no_outcome_for_other_trees(tmp_path):
    with AlteredWorld(tmp_path, altered=("modeler",)) as world:
        cohort, model, certificate = certify(world)
        names = [
            "opens another leaf",
            "feeds in another test",
            "flips a test bit",
            "adds another cut-off",
        ]
        cheats = [{"lie": True}, *({"cheat_with_trees": name} for name in names)]
        for income, orders in enumerate(cheats, 10):
            receipt = receipt_for(world, cohort, income)  # the last may be verified by now
            with world.alter("modeler", **orders):
                outcome = world.regulator.challenge(receipt).outcome
                if "lie" not in orders:
                    with pytest.raises(bf.JobError, match="check"):
                        world.modeler.certify(cohort.name, model)
                    assert "regulator" in world.resume(cohort.name)
                else:  # the modeler may record its own suspension after the outcome is out
                    eventually(
                        lambda: "suspend challenges" in [one.action for one in world.modeler.log()]
                    )
            assert (outcome.result, "failed a check" in outcome.summary) == ("no-answer", True)
            assert world.regulator.challenge(receipt).bytes == 0
            assert "failed" in suspension(world.regulator, certificate)
            for operator in (world.regulator, world.modeler):
                with suppress(bf.InputError):
                    operator.resume_challenges(certificate.id)
        assert world.regulator.challenge(receipt).outcome.result == "matches"


def minted(world, certificate, **changes):
    """Signed by the regulator and delivered, with no certification behind it."""
    signer = Home(world.home("regulator")).key("signer").as_signer()
    forged = certificate.model_copy(update=changes).sign(signer)
    request = DeliverRequest(deliveries=[Delivery(certificate_json=forged.to_json())])
    with world.connection("regulator", "modeler").call(ModelerPeerServiceStub) as modeler:
        modeler.Deliver(request)
    return forged


def test_a_second_certificate_for_a_model_escapes_neither_ration_nor_suspension(world, monkeypatch):
    cohort, _, certificate = certify(world)
    twin = minted(world, certificate, id="ab" * 16)
    claim = bf.Claim({"income": 1, "skill": 1}, False, cohort.name)
    request = AnswerChallengeRequest(certificate=twin.id, dispute=dispute(claim, "someone"))
    altered = DecisionVerifier(world.connection("regulator", "modeler"), None, None)
    monkeypatch.setattr(equality, "verify", wrong_guess)
    altered._run(PeerLink("modeler", 20), twin, {"income": "1", "skill": "1"}, request)
    states = {one.certificate: one for one in world.modeler.challenges()}
    assert (states[certificate.id].answered, states[twin.id].answered) == (1, 1)
    assert "decision" in states[certificate.id].suspension


def test_the_modeler_takes_no_other_public_part_for_its_commitments(world, certified):
    _, _, certificate = certified
    columns = certificate.encoding.columns
    renamed = [
        a.model_copy(update={"name": b.name}) for a, b in zip(columns, columns[::-1], strict=True)
    ]
    swapped = certificate.encoding.model_copy(update={"columns": tuple(renamed)})
    with pytest.raises(bf.VerificationError, match="model signature"):
        minted(world, certificate, id="cd" * 16, encoding=swapped)
    with pytest.raises(bf.VerificationError, match="this id"):
        minted(world, certificate, decision="another kind")
