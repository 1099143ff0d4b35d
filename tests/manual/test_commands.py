"""The command line as a user meets it: help, errors, exit codes and other people's text."""

import os
import re
import secrets
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
import typer

import blindfair as bf
from blindfair.receipt.link import read_link
from blindfair_services import cli
from blindfair_services.local import free_ports
from tests.manual.guides import ROOT
from tests.system.world import eventually, people

FORGERY = "x\x1b[2J\nValid: forged\r\u202e"


@pytest.fixture
def modeler(world, blindfair):
    return lambda words, *more: blindfair(words, *more, "--home", world.home("modeler"))


@pytest.fixture
def regulator(world, blindfair):
    return lambda words, *more: blindfair(words, *more, "--home", world.home("regulator"))


@pytest.fixture(scope="module")
def cohort(world):
    return world.cohort(max_attempts=100)


def assert_inert(text):
    assert "forged" in text
    assert not re.search("[\x1b\r\u202e]|^Valid: forged", text, re.M)


def test_help_and_the_reference_list_every_command(blindfair):
    listed, page = blindfair("--help").out, (ROOT / "docs/reference/command-line.md").read_text()
    for name, command in typer.main.get_command(cli.app).commands.items():
        assert re.search(rf"^  {name} +\S.*\.\n(  \S|\n)", listed, re.M), "on one line"
        for part in getattr(command, "commands", [""]):
            assert f"`{name} {part}".strip() in page
    assert "..." not in listed.partition("\n")[2]


def test_help_imports_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "blindfair_services", "--help"]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    names = set(re.findall(r"\| +(\w+)$", imported, re.M))
    assert "typer" in names
    assert not names & {"grpc", "numpy", "polars", "pydantic", "cryptography", "sqlalchemy"}


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda table: table.rename({"repaid": "paid"}), "no column 'repaid'"),
        (
            lambda table: table.with_columns(table["income"].cast(float).scatter(7, float("nan"))),
            "Row 8",
        ),
        (lambda table: pl.concat([table, table[2]]), "Rows 3 and 401 have a duplicate id"),
        (lambda table: table.clear(), "no rows"),
    ],
    ids=["column", "nan", "duplicate", "empty"],
)
def test_a_faulty_table_is_named_and_not_stored(world, modeler, cohort, change, words):
    change(people()).write_csv("table.csv")
    load = f"load {cohort.name} table.csv --label repaid --positive 1 --name faulty --json"
    modeler(load).refused(2, words)
    assert "faulty" not in world.modeler.cohort(cohort.name).tables


def test_load_and_train_say_which_columns_and_rows_count(modeler, cohort):
    table = pl.concat([people(), people(5, seed=1)])
    table.with_columns(branch=pl.lit("North"), mail=pl.col("id") + "@example.org").write_csv(
        "t.csv"
    )
    said = modeler(f"load {cohort.name} t.csv --label repaid --positive 1 --name wide").out
    assert "405 rows, of which 5 match no submission" in said
    assert "Features: income, skill.\n" in said
    assert "dates or identifiers: branch, mail.\n" in said
    assert "may see an attribute: sex. If a column holds none, load again with --keep" in said
    said = modeler(f"train {cohort.name} --table wide --method projected --constraint 0.1").out
    assert "left out: 5." in said and "The model reads: income, skill." in said


def test_a_faulty_batch_of_answers_submits_nobody(world, blindfair, regulator):
    name, _ = world.open(["007"])
    table = people(20).select("id", "sex")
    table.write_csv("answers.csv")
    assert regulator(f"invite {name} --table answers.csv --out sent.csv").code == 0
    assert Path("sent.csv").stat().st_mode & 0o077 == 0

    table.with_columns(table["sex"].scatter(11, "F")).write_csv("unknown.csv")
    blindfair("submit sent.csv --table unknown.csv").refused(2, "Row 12: The answer for 'sex'")
    sent = pl.read_csv("sent.csv")["invitation"]
    last = bf.Invitation.parse(sent[-1])
    wrong = str(bf.Invitation(last.cohort_address, last.subject, bytes(16)))
    for file, lines, code, words in [
        ("token.csv", [*sent[:-1], wrong], 3, "token is not valid"),
        ("cut.csv", [*sent[:-1], sent[-1][:300]], 2, "row 20: This is not an invitation"),
        ("twice.csv", [*sent, wrong], 2, "row 21: this person has two invitations"),
        ("short.csv", sent[:-1], 2, "have no invitation, the first being row 20"),
    ]:
        pl.DataFrame({"invitation": lines}).write_csv(file)
        blindfair(f"submit {file} --table answers.csv").refused(code, words)
    assert world.regulator.cohort(name).submissions == 0
    assert blindfair("submit sent.csv --table answers.csv --json").json == {"submitted": 20}


def test_a_table_of_no_rows_is_refused(modeler, regulator, cohort):
    people().clear().write_csv("none.csv")
    regulator(f"invite {cohort.name} --table none.csv --out sent.csv").refused(2, "no rows")
    modeler("decide --table none.csv --out decided").refused(2, "no rows")
    assert [path.name for path in Path().iterdir()] == ["none.csv"]


def test_a_party_that_is_down(modeler, cohort):
    nobody = f"127.0.0.1:{free_ports(1)[0]}"
    for command in ("health", f"train {cohort.name}"):
        modeler(command, "--address", nobody).refused(4, f"The modeler at {nobody} does not answer")
    assert not list(Path().iterdir())


def test_a_bad_place_for_output_costs_nothing(world, modeler, regulator, cohort):
    cohort.fair.save("model.json")
    before = world.modeler.cohort(cohort.name).ledger
    modeler(f"train {cohort.name} --out nowhere/model.json").refused(2, "Cannot write")
    regulator(f"audit {cohort.name} --out nowhere/audit.json").refused(2, "Cannot write")
    modeler(f"certify {cohort.name} model.json --out ./model.json").refused(
        2, "overwrite the input"
    )
    assert world.modeler.cohort(cohort.name).ledger == before
    assert bf.Model.load("model.json") == cohort.fair


def test_verdicts_have_their_own_exit_codes(modeler, cohort):
    fair = cohort.fair
    nobody = fair.model_copy(update={"weights": (-1, 0, 0)})
    for model, code, verdict in [
        (cohort.unfair, 1, "fail"),
        (nobody, 6, "inconclusive"),
        (fair, 0, "pass"),
    ]:
        model.save("model.json")
        said = modeler(f"certify {cohort.name} model.json --json")
        assert (said.code, said.json["verdict"]) == (code, verdict)
        assert Path("certificate.json").exists() == (verdict == "pass")


def test_an_audit_keeps_a_name_that_has_a_dot(regulator, cohort):
    assert regulator(f"audit {cohort.name} --budget 0.01 --out audit-2027.1").code == 0
    written = sorted(path.name for path in Path().iterdir())
    assert written == ["audit-2027.1.csv", "audit-2027.1.html", "audit-2027.1.json"]


def test_ids_stay_as_typed_and_run_no_formula(world, modeler, cohort):
    world.modeler.certify(cohort.name, cohort.fair)
    ids = ["007", "-5", "Zoë", "=1+1"]
    pl.DataFrame({"id": ids, "income": 1, "skill": [9, 0, 9, 0]}).write_csv("new.csv")
    assert modeler(f"decide --kind {cohort.name} --table new.csv --out made").code == 0
    assert Path("made/decisions.csv").read_text() == "id,decision\n007,1\n-5,0\nZoë,1\n'=1+1,0\n"
    links = pl.read_csv("made/receipts-links.csv", infer_schema=False)
    assert links["id"].to_list() == [*ids[:3], "'=1+1"] and set(links["attach_receipt"]) == {"0"}
    assert [bf.Receipt.from_json(read_link(link)).subject for link in links["link"]] == ids


def test_a_receipt_cannot_print_lines_of_its_own(world, blindfair):
    table = people().with_columns(job=pl.Series(["a", "a", "b", "b"] * 100))
    cohort = world.cohort(table)
    model = bf.fit_unconstrained(table.with_columns(y=pl.col("job") == "a"), "y", True, ["job"])
    world.modeler.certify(cohort.name, model).certificate.save("certificate.json")
    receipt = world.modeler.decide("1", {"job": FORGERY}, decision=cohort.name).receipt
    receipt.save("receipt.json")
    verify = "receipt verify receipt.json --certificate certificate.json --trust"
    root = world.home("regulator") / "regulator.pem"
    assert_inert(blindfair(verify, root).out)
    assert blindfair(verify, root, "--json").json["features"] == receipt.features

    other = "unfavourable" if receipt.favourable else "favourable"
    receipt.model_copy(update={"decision": other}).save("receipt.json")
    blindfair(verify, root).refused(1, "altered")


def test_notices_columns_and_paths_cannot_either(world, blindfair, modeler, regulator):
    name = f"c{secrets.token_hex(4)}"
    regulator(f"cohort propose {name} --attribute sex=F,M --notice", FORGERY)
    assert_inert(modeler(f"cohort show {name}").out)
    modeler(f"cohort accept {name}")
    (invitation,) = world.regulator.invite(name, ["1"])
    assert_inert(blindfair("notice", invitation).out)
    people().rename({"skill": FORGERY}).write_parquet("table.parquet")
    assert_inert(regulator(f"load {name} table.parquet").out)
    assert_inert(regulator(f"load {name}", FORGERY).err)


def test_a_person_is_asked_again_after_a_slip(world, blindfair, monkeypatch):
    name, (invitation,) = world.open(["1"])
    blindfair("submit", invitation).refused(2, "--answer")
    typed = iter(["F", "female"])
    monkeypatch.setattr(sys.stdin, "isatty", lambda: True)
    monkeypatch.setattr(typer, "prompt", lambda *_, **__: next(typed))
    monkeypatch.setattr(typer, "confirm", lambda *_, **__: True)
    said = blindfair("submit", invitation)
    assert said.code == 0 and said.err.count("not one of the choices") == 1
    eventually(lambda: world.modeler.cohort(name).submissions == 1)


def test_a_closed_pipe_is_silent_and_no_verdict(world, cohort, tmp_path):
    world.modeler.certify(cohort.name, cohort.fair).certificate.save(tmp_path / "c.json")
    for words in (["show", tmp_path / "c.json"], ["log", "--home", world.home("modeler")]):
        reader, writer = os.pipe()
        os.close(reader)
        command = [sys.executable, "-m", "blindfair_services", *words]
        done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
        os.close(writer)
        assert (done.returncode, done.stderr) == (141, b"")
