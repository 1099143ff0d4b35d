from blindfair import Model
from tests.manual.guides import follow


def test_the_page_on_importing(tmp_path):
    folder, printed = follow("docs/guides/importing.md", tmp_path)
    assert printed.count("on 100.00% of the table") == printed.count("not compared") == 1
    table = folder / "training.csv"
    from_python, from_file = (Model.load(folder / name) for name in ("model.json", "trees.json"))
    assert (from_python.decide(table) == from_file.decide(table)).all()
    card = Model.load(folder / "scorecard.json")
    row = {"age": "25", "hours-per-week": "35", "occupation": "Sales"}
    assert card.decide_row(row) and not card.decide_row(row | {"hours-per-week": "34.9"})
