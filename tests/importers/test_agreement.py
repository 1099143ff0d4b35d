"""An import claims agreement only with its library or with a column that its source filled."""

import json
import tracemalloc
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from typer.testing import CliRunner

from blindfair.errors import InputError
from blindfair.importers import from_estimator, from_file, isolated, xgboost_format
from blindfair.model import Model
from blindfair_services.cli import app
from tests.importers.lending import FRESH, X, Y, categorised, imported

SAVED = Path(__file__).parent / "saved"
NAMES = ["age", "ratio", "late"]
PLAIN = X[NAMES]
MIXED = categorised(X)[["age", "bureau", "home", "city"]]


@pytest.fixture(scope="module")
def light():
    return lightgbm.LGBMClassifier(n_estimators=8, verbose=-1, n_jobs=1).fit(MIXED, Y)


@pytest.fixture(scope="module")
def extreme():
    estimator = xgboost.XGBClassifier(n_estimators=4, enable_categorical=True, n_jobs=1)
    return estimator.fit(MIXED, Y)


@pytest.fixture
def file(tmp_path):
    def written(content):
        path = tmp_path / "model"
        path.write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")
        return path

    return written


def document_of(estimator):
    return json.loads(estimator.get_booster().save_raw("json"))


def test_a_file_is_compared_with_its_library_or_not_at_all(light, extreme, file, monkeypatch):
    options = {"favourable": 1, "missing": np.nan}
    done = from_file(file(light.booster_.model_to_string()), X, favourable=1)
    assert done.compared_with == (f"LightGBM {lightgbm.__version__}",)
    assert (done.agreement, done.fresh_agreement) == (1, 1)
    document = document_of(extreme)
    done = from_file(file(document), X, **options)
    assert done.compared_with == (f"XGBoost {xgboost.__version__}",)

    unasked = {
        "own JSON": from_file(file(light.booster_.dump_model()), X, favourable=1),
        "is older": from_file(file(document | {"version": [99, 0, 0]}), X, **options),
    }
    monkeypatch.setattr(isolated, "find_spec", lambda name: None)
    unasked["not installed"] = from_file(file(document), X, **options)
    for cause, done in unasked.items():
        assert (done.agreement, done.fresh_agreement, done.compared_with) == (None, None, ())
        assert cause in done.why_no_library


def test_the_library_looks_categories_up_by_itself(extreme, file, monkeypatch):
    names = xgboost_format.StoredCategories.names

    def misread(self, known):
        found = names(self, known)
        return found[::-1] if "own" in found else found

    monkeypatch.setattr(xgboost_format.StoredCategories, "names", misread)
    with pytest.raises(InputError, match="scores it otherwise"):
        from_file(file(document_of(extreme)), X, favourable=1, missing=np.nan)


@pytest.mark.parametrize("version", ["3.3", "3.4"])
def test_darts_weights_wherever_xgboost_stores_them(version):
    rows = pd.read_csv(SAVED / "xgboost-rows.csv")
    done = from_file(SAVED / f"xgboost-{version}-dart.json", rows, favourable=1, scores=version)
    assert done.agreement == 1
    chances = Model.of(done.family).predict_proba(rows)[:, 1]
    np.testing.assert_allclose(chances, rows[version], atol=2e-4)


def test_an_older_xgboost_does_not_convert_a_binary_file(monkeypatch):
    monkeypatch.setattr(xgboost, "__version__", "3.2.0")
    with pytest.raises(InputError, match=r"from XGBoost 3\.4\.1, and the installed 3\.2\.0"):
        from_file(SAVED / "xgboost-3.4-dart.ubj", PLAIN, favourable=1)


@pytest.mark.parametrize("favourable", [0, 1])
def test_logitraw_is_cut_where_its_classifier_cuts(favourable, tmp_path):
    estimator = xgboost.XGBClassifier(n_estimators=5, objective="binary:logitraw", n_jobs=1)
    estimator.fit(PLAIN, Y).save_model(path := tmp_path / "model.json")
    wanted = estimator.predict(FRESH[NAMES]) == favourable
    options = {"favourable": favourable, "missing": np.nan}
    assert (from_file(path, X, **options).family.decide(FRESH) == wanted).all()
    with pytest.raises(InputError, match="could mean two things"):
        from_file(path, X, threshold=0.7, **options)

    estimator.get_booster().save_model(path)
    with pytest.raises(InputError, match="does not say where they are cut"):
        from_file(path, X, **options)
    with pytest.raises(InputError, match="does not say where they are cut"):
        from_estimator(estimator.get_booster(), X)
    assert (from_file(path, X, cutoff=0.5, **options).family.decide(FRESH) == wanted).all()
    model = imported(estimator.get_booster(), X, favourable=favourable, cutoff=0.5)
    assert (model.decide(FRESH) == wanted).all()


@pytest.mark.filterwarnings("ignore:Cannot compute class probabilities")
def test_lightgbm_with_an_objective_of_its_own(file):
    def loss(labels, raw):
        return expit(raw) - labels, expit(raw) * (1 - expit(raw))

    estimator = lightgbm.LGBMClassifier(n_estimators=8, objective=loss, verbose=-1, n_jobs=1)
    raw = estimator.fit(PLAIN, Y).predict(FRESH[NAMES], raw_score=True)
    booster = estimator.booster_
    for options, wanted in [
        ({"favourable": 1, "cutoff": 0}, raw > 0),
        ({"favourable": 0, "cutoff": 0.2}, raw <= 0.2),
        ({"favourable": 0, "threshold": 0.55}, expit(-raw) >= 0.55),
    ]:
        done = from_file(file(booster.model_to_string()), X, **options)
        assert done.agreement == 1
        for family in (done.family, from_estimator(estimator, X, **options).family):
            assert np.mean(family.decide(FRESH) == wanted) >= 0.999
    with pytest.raises(InputError, match="does not say where they are cut"):
        from_file(file(booster.dump_model()), X, favourable=1)


@pytest.mark.parametrize("favourable", [0, 1])
def test_a_column_of_scores_in_any_of_its_usual_forms(light, file, favourable):
    path, chances = file(light.booster_.dump_model()), light.predict_proba(MIXED)
    for own in (chances[:, 0], chances[:, 1].round(5), light.predict(MIXED, raw_score=True)):
        done = from_file(path, X.assign(own=own), favourable=favourable, scores="own")
        assert (done.agreement, done.fresh_agreement) == (1, None)
        assert done.compared_with == ("column 'own'",)
    # These give the same decisions, so only their values show another model.
    other = expit(2 * light.predict(MIXED, raw_score=True))
    with pytest.raises(InputError, match="scores in column 'own' are not the file's"):
        from_file(path, X.assign(own=other), favourable=favourable, scores="own")


def test_a_column_of_decisions_shows_a_wrong_option(light, file):
    path = file(light.booster_.model_to_string())
    table = X.assign(outcome=np.where(light.predict_proba(MIXED)[:, 1] >= 0.6, "yes", "no"))
    named = {"decisions": "outcome", "positive": "yes"}
    done = from_file(path, table, favourable=1, threshold=0.6, **named)
    assert (done.agreement, done.compared_with[1]) == (1, "column 'outcome'")
    for wrong in ({"favourable": 1}, {"favourable": 0, "threshold": 0.4}):
        with pytest.raises(InputError, match="rows as column 'outcome' does"):
            from_file(path, table, **wrong, **named)
    with pytest.raises(InputError, match="--positive"):
        from_file(path, table, favourable=1, decisions="outcome")


def test_the_compared_column_is_no_feature_of_an_unnamed_model(file):
    estimator = lightgbm.LGBMClassifier(n_estimators=3, verbose=-1, n_jobs=1)
    booster = estimator.fit(PLAIN.to_numpy(), Y).booster_
    table = PLAIN.assign(own=booster.predict(PLAIN.to_numpy()))[["own", *NAMES]]
    assert from_file(file(booster.dump_model()), table, favourable=1, scores="own").agreement == 1


def test_a_table_that_contradicts_the_trees(light, file):
    path = file(light.booster_.model_to_string())
    for table, cause in [
        (X.replace({"home": {"rent": "rented"}}), "does not know the category of .* 'home'"),
        (X.assign(age=X["age"] * 2), "'age' lie outside the range that training saw"),
    ]:
        with pytest.raises(InputError, match=cause):
            from_file(path, table, favourable=1)
        with pytest.raises(InputError, match=cause):
            from_file(path, table.assign(own=light.predict(MIXED)), favourable=1, decisions="own")
    own = light.predict(MIXED.assign(age=X["age"] * 2))
    assert from_file(path, table.assign(own=own), favourable=1, decisions="own").agreement == 1


def objects_in(value):
    if isinstance(value, dict):
        yield value
        # The keys of these are the user's own.
        own = ("attributes", "feature_infos", "feature_importances")
        value = [inner for key, inner in value.items() if key not in own]
    elif isinstance(value, list):
        value = value[:1]
    for inner in value if isinstance(value, list) else ():
        yield from objects_in(inner)


def test_an_unknown_field_is_refused_wherever_it_stands(light, extreme, file):
    for document in (document_of(extreme), light.booster_.dump_model()):
        for place in list(objects_in(document)):
            if "scale_pos_weight" not in place:  # settings of training
                place["leaf_scale"] = 2
                with pytest.raises(InputError, match="field 'leaf_scale' that blindfair does not"):
                    from_file(file(document), X, favourable=1)
                del place["leaf_scale"]
    text = light.booster_.model_to_string()
    for line in ("\nlabel_index=", "\nshrinkage="):
        with pytest.raises(InputError, match="field 'leaf_scale'"):
            from_file(file(text.replace(line, "\nleaf_scale=2" + line)), X, favourable=1)


def test_two_features_of_one_name(light, extreme, file):
    for text in (light.booster_.model_to_string(), json.dumps(document_of(extreme))):
        with pytest.raises(InputError, match="two features named 'age'"):
            from_file(file(text.replace("bureau", "age")), X, favourable=1)


@pytest.mark.parametrize(
    ("start", "filler", "end"),
    [
        ('{"learner": [', "[],", "[]]}"),
        ("[", "[],", "[]]"),
        ("tree\n", "\nTree=", "\nend of trees"),
    ],
)
def test_a_file_of_very_many_small_values_is_refused_before_it_is_parsed(file, start, filler, end):
    path = file(start + filler * 2_000_000 + end)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=r"more values than|over 4 MiB"):
            from_file(path, PLAIN, favourable=1)
        assert tracemalloc.get_traced_memory()[1] < 80 << 20  # reading reserves 64 MiB
    finally:
        tracemalloc.stop()


def test_one_hot_codes_of_32_bits(tmp_path):
    def coded(rows):
        codes = rows["branch"].map({3: 0.1, 10: 3.1, 11: 0.5, 40: 7.3, 75: 2})
        return pd.DataFrame({"code": codes.astype(np.float32), "late": rows["late"] > 0})

    encoder = OneHotEncoder(handle_unknown="ignore")
    estimator = make_pipeline(encoder, LogisticRegression()).fit(coded(X), Y)
    coded(X).to_csv(tmp_path / "table.csv", index=False)
    coded(FRESH).to_csv(tmp_path / "fresh.csv", index=False)
    wanted = estimator.predict_proba(coded(FRESH))
    for table in (coded(X), coded(X).query("code < 7"), tmp_path / "table.csv"):
        model = imported(estimator, table)
        for fresh in (coded(FRESH), tmp_path / "fresh.csv"):
            np.testing.assert_allclose(model.predict_proba(fresh), wanted, atol=1e-3)


def test_the_command_asks_for_a_column_and_claims_nothing_without_one(tmp_path):
    def run(*arguments):
        given = [SAVED / "r-card.csv", "--table", SAVED / "r-rows.csv", "--cutoff", 400, *arguments]
        out = ["--out", tmp_path / "model.json"]
        printed = CliRunner().invoke(app, ["import", *map(str, [*given, *out])]).stdout
        (tmp_path / "model.json").unlink()
        return printed

    assert (
        "not compared" in (printed := run())
        and "--scores" in printed
        and "100" not in printed.split("Wrote")[0]
    )
    assert json.loads(run("--json"))["agreement"] is None
    assert "decides as column 'score' on 100.00% of the table's 300" in run("--scores", "score")
