"""The files that the guides practise on, drawn from Adult."""

from pathlib import Path

import polars as pl

import blindfair as bf
from blindfair import files
from blindfair_services.demo import data

ROWS = 5_000
COHORT = "sandbox-welcome"  # also its kind of decision, so it takes no name from a guide
_NOTICE = (
    "We want to check that a bank's loan decisions treat everyone fairly. To do that, we ask "
    "applicants two questions.\n\nThis is a sandbox, so make up your answers."
)
_DEGREE = 11  # the least education-num of someone with a college degree


def write(folder: Path) -> list[str]:
    split = data.split(data.adult(None, None, None, ["sex", "race"], []), ROWS)
    past, fresh = split.training, split.certification
    history = past.features.with_columns(repaid=past.labels.astype(int))
    tables = {
        "history.csv": _with_ids(past, history),
        "applicants.csv": _with_ids(fresh, fresh.features),
        "answers.csv": pl.concat(_with_ids(people, people.answers) for people in (past, fresh)),
    }
    for name, table in tables.items():
        files.write(folder / name, table.write_csv())
    degrees = history.with_columns(degree=pl.col("education-num").cast(int) >= _DEGREE)
    bf.fit_unconstrained(degrees, "degree", True, ["education-num"]).save(folder / "simple.json")
    return [*tables, "simple.json"]


def open_cohort(regulator: bf.Regulator, modeler: bf.Modeler) -> bf.Invitation:
    """A cohort that is ready for answers, and one person's invitation."""
    attributes = [
        bf.Attribute(name="Sex", categories=("Female", "Male")),
        bf.Attribute(name="Age", categories=("Under 40", "40 to 64", "65 or over")),
    ]
    regulator.propose(
        bf.Terms(name=COHORT, attributes=attributes, notice=_NOTICE, decisions=[COHORT])
    )
    modeler.accept(COHORT)
    return regulator.invite(COHORT, ["visitor"])[0]


def _with_ids(people: data.People, table: pl.DataFrame) -> pl.DataFrame:
    return table.select(pl.Series("id", people.ids), pl.all())
