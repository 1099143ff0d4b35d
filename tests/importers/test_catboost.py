"""CatBoost, against predictions that it recorded, and against itself if it is installed."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from blindfair.errors import InputError
from blindfair.importers import cityhash, from_estimator, from_file
from blindfair.model import Model
from tests.importers.lending import FRESH, X, Y

SAVED = Path(__file__).parent / "saved"
ROWS = pd.read_csv(SAVED / "catboost-rows.csv")
TRAINING = ROWS[:300]  # the rest have unseen categories, and blanks where training had none


def test_the_hash_of_a_category_of_each_length():
    for text, wanted in json.loads((SAVED / "catboost-hashes.json").read_text()).items():
        assert cityhash.hash64(text.encode()) % 2**32 == wanted


@pytest.mark.parametrize(("name", "favourable"), [("symmetric", "repaid"), ("lossguide", 1)])
def test_saved_models_predict_as_catboost_did(name, favourable):
    path = SAVED / f"catboost-{name}.json"
    done = from_file(path, TRAINING, favourable=favourable, scores=name, decisions=f"{name} class")
    model = Model.of(done.family)
    np.testing.assert_allclose(model.predict_proba(ROWS)[:, 1], ROWS[name], atol=2e-4)
    assert (model.decide(ROWS) == (ROWS[f"{name} class"] == favourable)).all()


def test_what_cannot_be_imported(tmp_path):
    def refused(cause, change=lambda document: None, table=TRAINING, favourable="repaid"):
        document = json.loads((SAVED / "catboost-symmetric.json").read_text())
        change(document)
        (tmp_path / "model.json").write_text(json.dumps(document))
        with pytest.raises(InputError, match=cause):
            from_file(tmp_path / "model.json", table, favourable=favourable)

    another = {"cat_feature_index": 0, "combination_element": "cat_feature_value"}
    refused(
        "max_ctr_complexity=1",
        lambda own: own["features_info"]["ctrs"][0]["elements"].append(another),
    )
    refused(
        "loss is 'RMSE'",
        lambda own: own["model_info"]["params"]["loss_function"].update(type="RMSE"),
    )
    refused("field 'weight'", lambda own: own["oblivious_trees"][0].update(weight=2))
    refused("categories of 'branch' that the table lacks", table=TRAINING.query("branch != 10"))
    refused(
        "categories of 'home' that the table lacks",
        table=TRAINING.replace({"home": {"own": "Own"}}),
    )
    refused("late or repaid", favourable=None)


def test_a_fitted_classifier_and_its_binary_file(tmp_path):
    catboost = pytest.importorskip("catboost", reason="the extra `catboost` is not installed")
    table, fresh = (rows.fillna({"home": "unknown"}) for rows in (X, FRESH))
    estimator = catboost.CatBoostClassifier(
        iterations=20,
        depth=4,
        cat_features=["home", "city", "branch", "insured"],
        max_ctr_complexity=1,
        verbose=False,
        allow_writing_files=False,
    ).fit(table, Y)
    estimator.save_model(tmp_path / "model.cbm")
    fresh.loc[::9, "city"] = "Atlantis"
    saved = from_file(tmp_path / "model.cbm", table, favourable=1)
    assert saved.compared_with == (f"CatBoost {catboost.__version__}",)
    for done in (saved, from_estimator(estimator, table)):
        chances = Model.of(done.family).predict_proba(fresh)
        np.testing.assert_allclose(chances, estimator.predict_proba(fresh), atol=2e-4)
