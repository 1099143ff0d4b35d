import json
import subprocess
import sys
from importlib.resources import files

import numpy as np
import pandas as pd
import pytest
from fairlearn.metrics import MetricFrame, selection_rate
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer, roc_auc_score

from benchmarks.datasets import DEFAULT_FOLDER
from blindfair import logistic
from blindfair.encoding import Encoding, NumberColumn, rows_as_text
from blindfair.errors import InputError
from blindfair.model import Model

LINE = Encoding(number_bits=2, columns=[NumberColumn(name="x", low=0, high=3, steps=3)])


@pytest.fixture(scope="module")
def adult():
    table = pd.read_csv(files("blindfair") / "data/adult.csv.gz").sample(frac=1, random_state=0)
    columns = table.columns.drop(["id", "race", "sex", "fnlwgt", "income"])
    model = logistic.fit_unconstrained(table[:16384], "income", ">50K", list(columns))
    return model, table[16384:], table["income"][16384:] == ">50K"


def test_a_score_of_zero_is_favourable_in_every_view():
    model, table = Model(encoding=LINE, weights=[-1, 2]), {"x": [1, 2, 3]}
    assert model.scores(LINE.levels(table)).tolist() == [-2, 0, 2]
    assert model.predict(table).tolist() == [0, 1, 1]
    assert (model.decision_function(table) > 0).tolist() == [False, True, True]
    assert model.predict_proba(table).argmax(axis=1).tolist() == [0, 1, 1]
    assert [model.decide_row({"x": x}) for x in "123"] == [False, True, True]


def test_logits_fill_the_weight_range_and_keep_their_scale():
    model = Model.from_logits(LINE, [-1, 4])
    assert model.weights == (-512, 2047)
    assert model.decision_function({"x": [0, 2]}) == pytest.approx([-1, 1], abs=0.002)
    assert Model.from_logits(LINE, [0, 0]).weights == (0, 0)


def test_weights_must_fit_the_encoding():
    for weights in ([1], [0, 2048], [-2049, 0], [0.5, 1]):
        with pytest.raises(InputError):
            Model(encoding=LINE, weights=weights)
    with pytest.raises(InputError, match="finite"):
        Model.from_logits(LINE, [1, np.nan])


def test_weights_stay_private(tmp_path):
    model = Model(encoding=LINE, weights=[1234, -1])
    model.save(tmp_path / "model.json")
    assert (tmp_path / "model.json").stat().st_mode & 0o077 == 0
    assert Model.load(tmp_path / "model.json") == model
    assert "1234" not in f"{model} {model!r}"


def test_adult_accuracy_and_single_rows(adult):
    model, table, truth = adult
    assert model.score(table, truth) > 0.845
    rows = rows_as_text(table[:500], model.encoding)
    assert [model.decide_row(row) for row in rows] == model.decide(table[:500]).tolist()
    with pytest.raises(InputError, match="one label for each row"):
        model.score(table, table["income"])


def test_it_works_with_scikit_learn_and_fairlearn(adult):
    model, table, truth = adult[0], adult[1][:2000], adult[2][:2000].astype(int)
    assert get_scorer("accuracy")(model, table, truth) == model.score(table, truth)
    area = roc_auc_score(truth, model.predict_proba(table)[:, 1])
    assert get_scorer("roc_auc")(model, table, truth) == pytest.approx(area, abs=1e-3)
    assert area > 0.88
    rates = MetricFrame(
        metrics=selection_rate,
        y_true=truth,
        y_pred=model.predict(table),
        sensitive_features=table["sex"],
    ).by_group
    assert rates["Female"] == model.decide(table[table["sex"] == "Female"]).mean()


def test_the_label_cannot_be_a_feature():
    with pytest.raises(InputError, match="cannot be a feature"):
        logistic.fit_unconstrained({"y": [0, 1, 0, 1]}, "y", 1, ["Y"])


def test_newton_finds_the_optimum_that_scikit_learn_finds():
    random = np.random.default_rng(1)
    design = random.random((3000, 6))
    labels = random.random(3000) < logistic.sigmoid(design @ [3, -2, 0, 1, -4, 2])
    peer = LogisticRegression(C=1 / (3000 * 1e-3), fit_intercept=False, tol=1e-10)
    assert logistic.fit(design, labels, 1e-3) == pytest.approx(
        peer.fit(design, labels).coef_[0], abs=1e-4
    )


@pytest.mark.parametrize("ridge", [logistic.RIDGE, 0])
@pytest.mark.parametrize("threshold", [0.5, -1])
def test_collinear_separable_and_one_sided_data(ridge, threshold):
    x = np.linspace(0, 1, 20)
    design = np.column_stack([np.ones(20), x, x, 1 - x, np.zeros(20)])
    theta = logistic.fit(design, x > threshold, ridge)
    assert np.array_equal(design @ theta > 0, x > threshold)


@pytest.mark.real_data
@pytest.mark.parametrize("name", ["adult", "bank", "compas", "german", "sqf"])
def test_the_integer_model_is_as_accurate_as_scikit_learn(name):
    facts = json.loads((DEFAULT_FOLDER / "datasets.json").read_text())[name]
    table = pd.read_csv(DEFAULT_FOLDER / facts["file"]).sample(frac=1, random_state=0)[:20_000]
    half, truth = len(table) // 2, table[facts["label"]] == facts["positive"]
    columns = facts["numeric"] + facts["categorical"]
    model = logistic.fit_unconstrained(table[:half], facts["label"], facts["positive"], columns)
    numbers = table[facts["numeric"]]
    scaled = (numbers - numbers.mean()) / numbers.std()
    matrix = np.hstack([scaled, pd.get_dummies(table[facts["categorical"]])])
    peer = LogisticRegression(solver="newton-cholesky").fit(matrix[:half], truth[:half])
    margin = max(0.003, 10 / half)
    assert (
        model.score(table[half:], truth[half:]) > peer.score(matrix[half:], truth[half:]) - margin
    )


def test_an_operators_client_loads_no_numpy():
    code = "import sys; from blindfair import Modeler, Regulator; assert 'numpy' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_deciding_and_verifying_load_no_heavy_library():
    code = (
        "import sys, blindfair.receipt; assert 'numpy' not in sys.modules; "
        "import blindfair.model; assert not {'polars', 'sklearn'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
