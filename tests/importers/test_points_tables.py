"""Points tables as other tools export them, and tables that contradict them."""

from pathlib import Path

import pandas as pd
import pytest

from blindfair.errors import InputError
from blindfair.importers import from_file, from_points

SAVED = Path(__file__).parent / "saved"
HOMES = pd.DataFrame({"home": ["own", "mortgage", "rent", "other", "free, at home", None] * 5})


def card(*bins, feature="home"):
    return [{"feature": feature, "bin": text, "points": points} for text, points in bins]


def favoured(bins, table=HOMES, **options):
    done = from_points(bins, table, cutoff=10, **options)
    return set(table["home"].fillna("")[done.family.decide(table)])


@pytest.mark.parametrize(
    ("name", "cutoff"), [("r-card.csv", 400), ("toad-card.csv", 450), ("toad-card.json", 450)]
)
def test_exports_decide_as_the_tools_that_wrote_them(name, cutoff):
    rows = SAVED / f"{name.split('-')[0]}-rows.csv"
    wanted = pd.read_csv(rows)["score"] >= cutoff
    assert (from_file(SAVED / name, rows, cutoff=cutoff).family.decide(rows) == wanted).all()
    done = from_file(SAVED / name, rows, cutoff=cutoff, scores="score")
    assert (done.agreement, done.compared_with) == (1, ("column 'score'",))


def test_missing_base_points(tmp_path):
    lines = (SAVED / "r-card.csv").read_text().splitlines(keepends=True)
    (tmp_path / "card.csv").write_text("".join(line for line in lines if "base" not in line))
    with pytest.raises(InputError, match=r"No row reaches the cutoff of 450.*base points"):
        from_file(tmp_path / "card.csv", SAVED / "r-rows.csv", cutoff=450)
    with pytest.raises(InputError, match="all differ by about 397"):
        from_file(tmp_path / "card.csv", SAVED / "r-rows.csv", cutoff=100, scores="score")
    with pytest.raises(InputError, match="Every row reaches"):
        from_file(SAVED / "r-card.csv", SAVED / "r-rows.csv", cutoff=-500)


@pytest.mark.parametrize(
    ("bins", "wanted"),
    [
        ([("own,mortgage", 10), ("else", 0)], {"own", "mortgage"}),
        ([("own%,%missing", 10), ("else", 0)], {"own", ""}),
        ([("rent,free, at home,nan", 10), ("else", 0)], {"rent", "free, at home", ""}),
        ([("else", 0), ("own,other", 10)], {"own", "other"}),
    ],
)
def test_lists_of_categories(bins, wanted):
    assert favoured(card(*bins)) == wanted


@pytest.mark.parametrize("text", ["own;mortgage", "own | mortage", "own,mortage"])
def test_a_bin_that_matches_no_row_beside_other(text):
    with pytest.raises(InputError, match=r"No row holds .* fall to Other"):
        favoured(card((text, 10), ("rent", 11), ("else", 0)))


def test_the_sources_own_column_vouches_for_a_category_that_the_table_lacks():
    table = HOMES.assign(approved=HOMES["home"] == "own")
    assert favoured(card(("own | boat", 10), ("else", 0)), table, decisions="approved") == {"own"}


def test_na_is_a_blank_only_where_it_can_be_nothing_else():
    table = pd.DataFrame({"home": ["own", "rent", "NA"]})
    assert favoured(card(("own | rent", 0), ("missing", 10)), table) == {"NA"}
    assert favoured(card(("own | rent", 0), ("missing", 0), ("NA", 10)), table) == {"NA"}
    with pytest.raises(InputError, match="could be a blank or a category"):
        favoured(card(("own", 0), ("missing", 10), ("else", 0)), table)
    assert favoured(card(("own", 0), ("Missing | NA", 10), ("else", 0)), table) == {"NA"}


def test_ranges_in_other_units_than_the_table():
    bins = card(("< 0.2", 10), ("[0.2, 0.4)", 5), (">= 0.4", 0), feature="ratio")
    with pytest.raises(InputError, match="only 1 of the 3 ranges of 'ratio'"):
        from_points(bins, {"ratio": [10, 25, 60]}, cutoff=5)


def test_a_column_that_may_change_the_score():
    bins = [row | {"weight": 2} for row in card(("own", 10), ("else", 0))]
    with pytest.raises(InputError, match="column 'weight' that blindfair does not know"):
        favoured(bins)
