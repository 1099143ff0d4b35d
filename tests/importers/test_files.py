"""Saved models and points tables, through `from_file` and `blindfair import`."""

import json
import pickle
import zlib

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.preprocessing import scale
from typer.testing import CliRunner

from blindfair.errors import InputError
from blindfair.importers import from_file, isolated, lightgbm_format
from blindfair.model import Model
from blindfair_services.cli import app
from tests.importers.lending import (
    FRESH,
    FRESH_Y,
    NO_FILE,
    NUMBERS,
    X,
    Y,
    assert_alike,
    categorised,
)

CARD = """\
Characteristic;Attribute;Points
Base;;400
age;< 25;-10
;25-39;5
;40 - 59;22
;60+;5
bureau;(-inf, 600];0
bureau;(600, 700.5];35
bureau;> 700.5;71
bureau;-999 | Missing;28
late;0;30
late;1;12
late;>= 2;-15
home;own | with parents;20
home;Missing;-12
home;Other;3
"""


def card_points(row):
    age = -10 if row.age < 25 else 22 if 40 <= row.age < 60 else 5
    bureau = (
        28
        if row.bureau == NO_FILE
        else 0
        if row.bureau <= 600
        else 35
        if row.bureau <= 700.5
        else 71
    )
    home = -12 if pd.isna(row.home) else 20 if row.home in ("own", "with parents") else 3
    return 400 + age + bureau + {0: 30, 1: 12}.get(row.late, -15) + home


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    path = tmp_path_factory.mktemp("importing") / "applicants.csv"
    X.assign(id=range(len(X)), repaid=Y).iloc[:, ::-1].to_csv(path, index=False)
    return path


@pytest.fixture(scope="module")
def light():
    estimator = lightgbm.LGBMClassifier(
        n_estimators=10, min_data_per_group=10, verbose=-1, n_jobs=1
    )
    return estimator.fit(categorised(X), Y)


@pytest.fixture(scope="module")
def extreme():
    estimator = xgboost.XGBClassifier(
        max_depth=3, learning_rate=1, early_stopping_rounds=3, enable_categorical=True, n_jobs=1
    )
    return estimator.fit(categorised(X), Y, eval_set=[(categorised(FRESH), FRESH_Y)], verbose=False)


def as_saved(rows):
    """A CSV file has no 32-bit column, which would lie otherwise about a cut's last bits."""
    return categorised(rows).astype({"ratio": float})


def load(path, table, **options):
    return Model.of(from_file(path, table, **options).family)


def test_lightgbms_text_and_json(light, table, tmp_path):
    text = light.booster_.model_to_string()
    (tmp_path / "windows.txt").write_text(text, "utf-8-sig", newline="\r\n")
    (tmp_path / "dump.json").write_text(json.dumps(light.booster_.dump_model()))
    for name in ("windows.txt", "dump.json"):
        assert_alike(load(tmp_path / name, table, favourable=1), light, as_saved(FRESH))


def test_lightgbms_ordered_and_unused_categories_are_told_from_the_table(table, tmp_path):
    def typed(rows):
        homes = pd.CategoricalDtype(["with parents", "rent", "own"], ordered=True)
        return categorised(rows).astype({"home": homes, "ratio": float})

    estimator = lightgbm.LGBMClassifier(n_estimators=10, verbose=-1, n_jobs=1).fit(typed(X), Y)
    estimator.booster_.save_model(tmp_path / "model.txt")
    assert_alike(load(tmp_path / "model.txt", table, favourable=1), estimator, typed(FRESH))
    with pytest.raises(InputError, match="lists of categories"):
        from_file(tmp_path / "model.txt", X.assign(city=1), favourable=1)


def test_xgboosts_files_with_and_without_xgboost(extreme, table, tmp_path, monkeypatch):
    for name in ("model.json", "model.ubj"):
        extreme.save_model(tmp_path / name)
        model = load(tmp_path / name, table, favourable=1, missing=np.nan)
        assert_alike(model, extreme, categorised(FRESH))
    monkeypatch.setattr(isolated, "find_spec", lambda name: None)
    model = load(tmp_path / "model.json", table, favourable=0, threshold=0.3, missing=np.nan)
    wanted = extreme.predict_proba(categorised(FRESH))[:, 0] >= 0.3
    assert np.mean(model.decide(FRESH) == wanted) >= 0.999
    with pytest.raises(InputError, match="garbled the categories of 'city'"):
        from_file(tmp_path / "model.json", X[X["city"] != "Malmö"], favourable=1)


def test_a_boosters_file_does_not_say_which_rounds_decide(extreme, table, tmp_path):
    extreme.get_booster().save_model(tmp_path / "model.json")
    best = extreme.best_iteration + 1
    with pytest.raises(InputError, match=f"--rounds {best} or --rounds {best + 3}"):
        from_file(tmp_path / "model.json", table, favourable=1)
    model = load(tmp_path / "model.json", table, favourable=1, rounds=best, missing=np.nan)
    assert_alike(model, extreme, categorised(FRESH))


def test_xgboosts_missing_value_is_given_beside_its_file(table, tmp_path):
    estimator = xgboost.XGBClassifier(n_estimators=5, missing=NO_FILE, n_jobs=1).fit(X[NUMBERS], Y)
    estimator.save_model(tmp_path / "model.json")
    model = load(tmp_path / "model.json", table, favourable=1, missing=NO_FILE)
    assert_alike(model, estimator, FRESH[NUMBERS])


@pytest.mark.parametrize(
    ("missing", "column", "rows"),
    [(NO_FILE, "bureau", 120), (-1, "late", 120), (99, "late", 2), (0, "late", 0)],
)
def test_a_likely_missing_code_is_not_read_as_a_number_unasked(tmp_path, missing, column, rows):
    coded = X[["age", "ratio", column]].copy()
    coded.loc[np.flatnonzero(Y)[:rows], column] = missing
    estimator = xgboost.XGBClassifier(n_estimators=20, missing=missing, n_jobs=1).fit(coded, Y)
    estimator.save_model(tmp_path / "model.json")
    with pytest.raises(InputError, match=f"'{column}' may hold a code .* --missing nan"):
        from_file(tmp_path / "model.json", coded, favourable=1)
    model = load(tmp_path / "model.json", coded, favourable=1, missing=missing)
    assert (model.decide(coded) == estimator.predict(coded)).all()


@pytest.mark.parametrize(("columns", "options"), [(["bureau"], {"missing": np.nan}), ([], {})])
def test_a_model_with_no_missing_value_imports(tmp_path, columns, options):
    columns = ["age", "annual income", "ratio", "late", *columns]
    estimator = xgboost.XGBClassifier(n_estimators=20, n_jobs=1).fit(X[columns], Y)
    estimator.save_model(tmp_path / "model.json")
    model = load(tmp_path / "model.json", X[columns], favourable=1, **options)
    assert_alike(model, estimator, FRESH[columns], cuts=False)


def test_a_model_that_was_fitted_behind_a_scaler_is_refused(tmp_path):
    raw = X[["age", "ratio"]]
    estimator = lightgbm.LGBMClassifier(n_estimators=3, verbose=-1, n_jobs=1).fit(scale(raw), Y)
    estimator.booster_.save_model(tmp_path / "model.txt")
    with pytest.raises(InputError, match="Every cut of column 'age' lies outside"):
        from_file(tmp_path / "model.txt", raw, favourable=1)


def test_files_that_are_no_whole_model(light, extreme, table, tmp_path, monkeypatch):
    monkeypatch.undo()  # a real process, since one of them crashes it
    text = light.booster_.model_to_string()
    whole = json.loads(extreme.get_booster().save_raw("json"))
    whole["learner"]["gradient_booster"]["model"]["trees"][0]["left_children"][1] = 0
    for content, cause in [
        *((pickle.dumps(light, protocol), "is a pickle") for protocol in (0, 1, 5)),
        (zlib.compress(pickle.dumps(light)), "is a pickle"),  # as joblib compresses
        (b"", "is empty"),
        (b"\n", "is empty"),
        (bytes(range(256)), "neither a model of"),
        (table.read_bytes(), "neither a model of"),
        (text[: len(text) // 2].encode(), "cut short"),
        (text.replace("split_feature=", "split_feature=9", 1).encode(), "does not list"),
        (text.replace("per_iteration=1", "per_iteration=-1").encode(), "damaged"),  # a crash
        (json.dumps(whole).encode(), "damaged"),
        (b'{"a": ' * 100_000, "damaged"),
        (b"{}", "not a model of LightGBM"),
        ("booster[0]:\n".join(["", *extreme.get_booster().get_dump()]).encode(), "dump_model"),
    ]:
        (tmp_path / "model").write_bytes(content)
        with pytest.raises(InputError, match=cause):
            from_file(tmp_path / "model", table, favourable=1)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "Name the favourable class, 0 or 1"),
        ({"favourable": 1, "cutoff": 600}, "cutoff cannot apply"),
        ({"favourable": 1, "rounds": 3}, "rounds cannot apply"),
    ],
)
def test_options_that_are_missing_or_do_not_apply(light, table, tmp_path, options, cause):
    light.booster_.save_model(tmp_path / "model.txt")
    with pytest.raises(InputError, match=cause):
        from_file(tmp_path / "model.txt", table, **options)


def test_a_points_table_decides_by_its_sum_and_a_tie_is_favourable(table, tmp_path):
    (tmp_path / "card.csv").write_text(CARD)
    fresh = FRESH.astype({"bureau": float}).replace({"home": {"rent": "boat"}})
    fresh.loc[::5, "bureau"] = np.resize([600, 600.01, 700.5, 700.51], len(fresh[::5]))
    points = np.array([card_points(row) for row in fresh.itertuples()])
    assert (points == 490).sum() > 10
    assert (load(tmp_path / "card.csv", table, cutoff=490).decide(fresh) == (points >= 490)).all()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("25-39", "25-40", "overlap at 40"),
        ("25-39", "26-39", "No bin of 'age' holds 25"),
        ("25-39", "39-25", "ends before it starts"),
        ("25-39", "mid-life", "neither a range"),
        ("60+", "60-70", "column 'age' is in no bin"),
        ("home;Other;3\n", "", "column 'home' is in no bin"),
        ("late;1;12", "late;0;12", "lists '0' twice"),
        ("late;1;12", "late;1;", "is blank"),
        ("late;1;12", "late;;12", "lacks a feature or a bin"),
        ("late;1", "lates;1", "no column 'lates'"),
        ("Points", "Marks", "one column each"),
    ],
)
def test_faulty_points_tables(table, tmp_path, old, new, cause):
    (tmp_path / "card.csv").write_text(CARD.replace(old, new))
    with pytest.raises(InputError, match=cause):
        from_file(tmp_path / "card.csv", table, cutoff=490)


def test_the_command(light, table, tmp_path, monkeypatch):
    def run(*arguments):
        return CliRunner().invoke(app, ["import", "model.txt", "--table", str(table), *arguments])

    monkeypatch.chdir(tmp_path)
    light.booster_.save_model("model.txt")
    assert isinstance(run("--favourable", "1", "--out", "model.txt").exception, InputError)
    done = json.loads(run("--favourable", "1", "--threshold", "0.7", "--json").stdout)
    chances = light.predict_proba(categorised(X))[:, 1]
    assert (done["agreement"], done["favourable"]) == (1, np.mean(chances >= 0.7))
    assert (Model.load(tmp_path / "model.json").decide(X) == (chances >= 0.7)).all()


def test_an_older_xgboosts_file_lacks_its_categories(table, tmp_path):
    branches = categorised(X)[["age", "branch"]]
    estimator = xgboost.XGBClassifier(n_estimators=3, enable_categorical=True, n_jobs=1)
    document = json.loads(estimator.fit(branches, Y).get_booster().save_raw("json"))
    del document["learner"]["gradient_booster"]["model"]["cats"]
    (tmp_path / "model.json").write_text(json.dumps(document))
    with pytest.raises(InputError, match="does not save the categories of 'branch'"):
        from_file(tmp_path / "model.json", table, favourable=1)
    codes = branches.assign(branch=branches["branch"].cat.codes)
    model = load(tmp_path / "model.json", codes, favourable=1)
    assert (model.decide(codes) == estimator.predict(branches)).all()


def test_a_file_is_refused_if_its_library_reads_it_otherwise(light, table, tmp_path, monkeypatch):
    light.booster_.save_model(tmp_path / "model.txt")
    monkeypatch.setattr(lightgbm_format, "_DEFAULT_LEFT", 0)
    with pytest.raises(InputError, match="scores it otherwise"):
        from_file(tmp_path / "model.txt", table, favourable=1)
