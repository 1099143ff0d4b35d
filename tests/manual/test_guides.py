"""The guides' commands work as written, and do what the text says."""

import polars as pl
import pytest

import blindfair as bf
from tests.manual.guides import Reader, follow


def test_the_modelers_guide(tmp_path):
    folder, printed = follow("docs/guides/modeler.md", tmp_path)
    assert "<svg" in (folder / "model-frontier.html").read_text()
    assert printed.count("Valid: the certified model makes this decision") == 2
    expected = bf.Model.load(folder / "imported.json").decide(folder / "applicants.csv")
    decided = pl.read_csv(folder / "decided/decisions.csv")
    assert decided["decision"].to_list() == expected.tolist()
    assert decided["id"].equals(pl.read_csv(folder / "applicants.csv")["id"])
    assert bf.Model.load(folder / "barrier.json") != bf.Model.load(folder / "sealed.json")
    held, live = (bf.Certificate.load(folder / name) for name in ("held.json", "certificate.json"))
    assert held.on_hold and live.in_force() and live.id == held.id
    assert bf.Receipt.load(folder / "receipt.json").labels["education-num"] == "Years of education"


def test_the_regulators_guide(tmp_path):
    folder, printed = follow("docs/guides/regulator.md", tmp_path)
    assert bf.Outcome.load(folder / "outcome.json").result == "matches"
    assert "does not match the certified model" in printed
    assert "3 for each person, and everyone has at least 2 left" in printed
    assert "Unchecked" in printed
    assert "Revoked certificate" in printed


def test_the_developers_guide(tmp_path):
    folder, _ = follow("docs/guides/developer.md", tmp_path)
    assert bf.Receipt.load(folder / "receipt.json").subject == "A-1001"


def test_the_audit_guide(tmp_path):
    folder, _ = follow("docs/guides/audit-guide.md", tmp_path)
    known = pl.read_csv(folder / "results.csv").join(pl.read_csv(folder / "answers.csv"), "id")
    rates = {row.group: row.rate for row in bf.AuditReport.load(folder / "audit.json").rows}
    for sex, rate in known.group_by("sex").agg(pl.col("selected").mean()).rows():
        assert rates[sex] == pytest.approx(rate, abs=0.04)  # six deviations of the noise
    assert len(bf.AuditReport.load(folder / "bias-audit.json").rows) == 3 * (2 + 7 + 14)


def test_the_operations_guide(tmp_path):
    folder, _ = follow("docs/guides/operations.md", tmp_path)
    original, restored = (folder / home / "regulator.pem" for home in ("regulator", "restored"))
    assert restored.read_text() == original.read_text()


@pytest.mark.parametrize(
    ("code", "options"),
    [("false\ntrue", {}), ("false | cat", {}), ("true", {"exit": "1"}), ("true", {"until": "up"})],
)
def test_a_block_that_goes_wrong_fails(tmp_path, code, options):
    with Reader(tmp_path) as reader, pytest.raises(AssertionError):
        reader.type(code, **options)


def test_the_guide_to_many_modelers(tmp_path):
    folder, printed = follow("docs/guides/many-modelers.md", tmp_path)
    assert {"modeler", "modeler-2", "modeler-3"} <= {path.name for path in folder.iterdir()}
    assert "Added First Bank as first-bank" in printed
    assert "second-loans  modeler-2  open" in printed
