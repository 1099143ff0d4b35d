"""What the city's template tells an auditor before anyone answers."""

import sys
import warnings

import pytest

import blindfair as bf
from blindfair_services import cli
from blindfair_services.audit.report.precision import table_noise
from tests.audit.examples import layout_of


def test_the_sdk_warns_unless_the_privacy_was_chosen():
    with pytest.warns(UserWarning, match="only an exact cohort.* about 35 people"):
        terms = bf.local_law_144("hiring")
    assert all(25 <= table.hidden_below <= 40 for table in table_noise(layout_of(terms)))
    with warnings.catch_warnings(action="error"):
        bf.local_law_144("hiring", privacy=bf.Privacy(exact=True))


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("exact", [[], ["--exact"]])
def test_the_command_says_so_for_a_noisy_cohort(daemons, monkeypatch, capsys, exact):
    words = ["cohort", "propose", f"city-{len(exact)}", "--template", "local-law-144", *exact]
    monkeypatch.setattr(
        sys, "argv", ["blindfair", *words, "--home", str(daemons.home("regulator"))]
    )
    with pytest.raises(SystemExit) as ended:
        cli.main()
    assert not ended.value.code
    assert ("only an exact cohort" in " ".join(capsys.readouterr().err.split())) != bool(exact)
