"""The demo's options, JSON and files."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

from benchmarks.datasets import DEFAULT_FOLDER
from blindfair import Policy, rules
from blindfair_services.demo.data import ADULT
from tests.manual.guides import follow
from tests.system.world import eventually, people, segregated

OWN = "--data people.csv --id id --label repaid --positive 1 --sensitive sex"


def own(changes):
    """OWN with these options added or replaced, since the command takes none twice."""
    words = f"{OWN} {changes}".split()
    options = dict(zip(words[::2], words[1::2], strict=True))
    return " ".join(f"{name} {value}" for name, value in options.items())


@pytest.fixture
def demo(world, blindfair):
    """Against daemons that are running already, which saves starting three for each case."""
    daemons = [
        f"--{party}={world.home(party) / 'operator.pem'}@{world.addresses[party]}"
        for party in ("modeler", "regulator")
    ]
    return lambda words, *more: blindfair(f"demo {words}", *more, *daemons)


def test_the_references_example_prints_one_object_that_its_files_bear_out(tmp_path):
    folder, printed = follow("docs/reference/command-line.md", tmp_path, quick=False)
    told = json.loads(printed)
    assert (folder / "results/decisions.csv").read_bytes().startswith(b"id,decision\n")
    known = pl.read_csv(folder / "results/decisions.csv").join(pl.read_csv(ADULT), "id")
    assert len(known) == told["certify"]["people"] == 2000
    accuracy = (known["decision"] == (known["income"] == ">50K").cast(int)).mean()
    rates = known.group_by("sex").agg(pl.col("decision").mean())["decision"]
    assert told["train"]["accuracy"] == pytest.approx(accuracy)
    assert told["train"]["ratio"] == pytest.approx(100 * rates.min() / rates.max())
    # The ratio is often near the rule, where noise may give either verdict.
    accepted, members = known.group_by("sex").agg(pl.col("decision").sum(), pl.len())[:, 1:]
    counts = rules.Counts(members.to_list(), accepted.to_list())
    chance = rules.pass_chance(rules.largest_margin(Policy(rule=50), [{"all": counts}]))
    assert {"pass": chance, "fail": 1 - chance}[told["certify"]["verdict"]] > 1e-7
    assert told["certify"]["unconstrained_verdict"] == "fail"
    assert all(told[step]["seconds"] > 0 < told[step]["bytes"] for step in ("train", "certify"))


@pytest.mark.parametrize("method", ["lagrangian", "projected", "barrier"])
def test_an_exact_run_leaves_a_receipt_that_verifies(demo, blindfair, method):
    people(1200).write_csv("people.csv")
    told = demo(f"{OWN} --method {method} --constraint 0.01 --exact --out out --json").json
    assert (told["certify"]["verdict"], told["certify"]["unconstrained_verdict"]) == (
        "pass",
        "fail",
    )
    assert (told["verify"]["honest"], told["verify"]["swapped"]) == ("accepted", "rejected")
    assert told["train"]["exact"] and told["audit"]["exact"]
    ratios = {row["group"]: row["impact_ratio"] for row in told["audit"]["rows"]}
    assert ratios.keys() == {"Female", "Male"}
    assert 100 * min(ratios.values()) == pytest.approx(told["train"]["ratio"])
    files = "out/receipt.json --certificate out/certificate.json --trust out/regulator.pem"
    assert blindfair(f"receipt verify {files}").code == 0
    offline = blindfair(f"standing {files.replace('receipt', 'history')} --json").json
    assert (told["monitor"]["people"], told["monitor"]["reused"]) == (600, True)
    assert told["monitor"]["finding"] == offline["finding"] != "unchecked"


@pytest.mark.parametrize("family", ["scorecard", "trees", "linear"])
def test_every_family_is_certified_challenged_and_audited(demo, family):
    table = segregated(6000)
    table.with_columns(derived_sex=table["sex"]).write_csv("people.csv")
    said = demo(f"{OWN} --family {family} --rule 60 --exact --out out --json")
    assert said.code == 0, said.err
    told = said.json
    assert (told["train"]["family"], told["train"]["withheld"]) == (
        family,
        ["derived_sex", "income"],
    )
    assert told["certify"]["verdict"] == "pass"
    assert (told["verify"]["honest"], told["verify"]["swapped"]) == ("accepted", "rejected")
    assert len(told["audit"]["rows"]) == 2


def test_a_kept_proxy_feature_is_not_withheld(demo):
    people(3000).write_csv("people.csv")
    told = demo(f"{OWN} --keep income --approval-rate 0.9 --out out --json").json
    assert told["train"]["withheld"] == []
    assert json.loads(Path("out/frontier.json").read_text())["kept"] == ["income"]
    assert pl.read_csv("out/decisions.csv")["decision"].mean() == pytest.approx(0.9, abs=0.05)


def test_a_tiny_table_is_inconclusive_and_leaves_no_old_certificate(demo):
    people(100).with_columns(branch=pl.lit("North")).write_csv("people.csv")
    Path("out").mkdir()
    Path("out/certificate.json").write_text("from an earlier run")
    said = demo(f"{OWN} --rows 60 --out out")
    assert said.code == 0 and said.out.count("inconclusive\n") == 2
    assert "whole privacy budget" in said.out and "nearly unique: 'branch'" in said.out
    assert not Path("out/certificate.json").exists()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--rule 0.8", "write 80"),
        ("--rule 101", "rule"),
        ("--method targeted --constraint 0.01", "takes no --constraint"),
        ("--steps 5", "takes no --constraint"),
        ("--constraint -1", "The constraint must be"),
        ("--constraint nan", "The constraint must be"),
        ("--method barrier --batch 0", "Set batch"),
        ("--keep age", "no column 'age'"),
        ("--constraint 0.01 --family trees", "takes no family"),
        ("--rows 400", "Give fewer --rows"),
        ("--ignore age", "no column 'age'"),
        ("--positive yes", "No row of column 'repaid'"),
        ("--sensitive repaid", "different columns"),
        ("--sensitive income --constraint 0.01", "from 1 to 64 groups"),
        ("--out people.csv", "would overwrite"),
    ],
)
def test_a_bad_choice_is_refused_before_any_cohort_is_made(world, demo, words, cause):
    people().write_csv("people.csv")
    before = len(world.regulator.cohorts())
    demo(own(words)).refused(2, cause)
    assert len(world.regulator.cohorts()) == before


def test_the_demo_deletes_no_table_of_the_users(demo):
    for name in ("frontier.csv", "outcome.csv"):
        people().write_csv(name)
    demo(own("--data frontier.csv --out .")).refused(2, "would overwrite")
    assert demo(own("--data outcome.csv --family linear --out .")).code == 0
    assert Path("outcome.csv").read_text() == people().write_csv()


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("file", "words", "groups"),
    [
        ("bank.csv.gz", "--id id --label y --positive yes --sensitive age_group", 2),
        ("compas.csv.gz", "--id id --label two_year_recid --positive no --sensitive race,sex", 20),
        ("german.csv.gz", "--id id --label credit --positive good --sensitive age_group", 2),
        ("sqf.csv.gz", "--id id --label weapon_found --positive no --sensitive race_group", 2),
        ("bank-additional.csv", "--label y --positive yes --sensitive marital", 4),
    ],
)
def test_real_tables_run(demo, file, words, groups):
    told = demo(f"{words} --rows 500 --json --data", DEFAULT_FOLDER / file).json
    assert told["train"]["people"] == told["certify"]["people"] == 500
    assert len(told["audit"]["rows"]) == groups
    assert (told["verify"] is None) == (told["certify"]["verdict"] != "pass")


@pytest.mark.skipif(not shutil.which("ps"), reason="it looks for daemons with ps")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["ctrl-c", "term"])
def test_a_signal_leaves_no_daemon_no_key_and_no_traceback(tmp_path, number):
    def daemons():
        listed = subprocess.run(["ps", "-Awwo", "args"], capture_output=True, text=True).stdout
        return listed.count(f"serve --home {tmp_path}")

    # A test run in the background would hand down an ignored SIGINT.
    program = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler); "
        "from blindfair_services.cli import main; main()"
    )
    with subprocess.Popen(
        [sys.executable, "-c", program, "demo"],
        env=os.environ | {"TMPDIR": str(tmp_path)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    ) as running:
        eventually(lambda: daemons() == 3 and list(tmp_path.glob("*/coordinator/lock")))
        running.send_signal(number)
        assert (running.communicate()[0], running.returncode) == (b"", 128 + number)
    assert daemons() == 0 and not list(tmp_path.iterdir())


def test_a_swallowed_signal_still_stops_the_command_and_lets_it_clean_up():
    program = """
import signal, time
from blindfair_services.cli.common import unwinding_on_signals
with unwinding_on_signals():
    try:
        try:
            signal.raise_signal(signal.SIGTERM)
        except SystemExit:
            pass
        time.sleep(30)
    finally:
        time.sleep(0.3)
        print("clean")
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (143, "clean\n", "")
