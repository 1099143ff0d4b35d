"""`audit --preview`, as an auditor types it."""

import json
from pathlib import Path

import blindfair as bf


def test_a_preview_prints_the_noise_and_neither_spends_nor_writes(world, blindfair):
    cohort = world.cohort(privacy=bf.Privacy())
    words = f"audit {cohort.name} --preview --home {world.home('regulator')}"
    said = blindfair(words)
    assert "would count 400 people, and spend 30.0%" in said.out
    (table,) = json.loads(blindfair(f"{words} --json").out)["tables"]
    assert f"±{table['noise']:.1f}" in said.out and f"{table['hidden_below']} people" in said.out
    blindfair(f"{words} --out a.json").refused(2, "only prints")
    assert not world.regulator.cohort(cohort.name).ledger
    assert not list(Path().glob("audit*"))
