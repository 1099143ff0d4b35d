from importlib.resources import files

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeClassifier, SGDClassifier
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MinMaxScaler,
    OneHotEncoder,
    OrdinalEncoder,
    PolynomialFeatures,
    StandardScaler,
)
from sklearn.svm import SVC, LinearSVC

from blindfair.errors import InputError
from blindfair.model import Model
from blindfair.sklearn_import import convert

ADULT = pd.read_csv(files("blindfair") / "data/adult.csv.gz", nrows=4000)
X, FRESH = ADULT.drop(columns="income")[:2000], ADULT.drop(columns="income")[2000:]
INCOME = ADULT["income"][:2000]
Y = INCOME == ">50K"
NUMBERS = ["age", "capital-gain", "hours-per-week"]
CATEGORIES = ["occupation", "marital-status", "native-country", "education-num"]


def pipeline(last, encoder=None, scaler=None):
    columns = make_column_transformer(
        (scaler or StandardScaler(), NUMBERS),
        (encoder or OneHotEncoder(handle_unknown="ignore"), CATEGORIES),
    )
    return make_pipeline(columns, last)


def agreement(model, estimator, table):
    return np.mean(model.decide(table) == estimator.predict(table))


@pytest.mark.filterwarnings("ignore:Found unknown categories")
@pytest.mark.parametrize(
    "estimator",
    [
        pipeline(LogisticRegression()),
        pipeline(LinearSVC(), OneHotEncoder(drop="first", handle_unknown="ignore")),
        pipeline(SGDClassifier(random_state=0), scaler=MinMaxScaler()),
        pipeline(
            RidgeClassifier(), OneHotEncoder(min_frequency=20, handle_unknown="infrequent_if_exist")
        ),
        pipeline(
            RidgeClassifier(), OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
        ),
        pipeline(FixedThresholdClassifier(LogisticRegression(), threshold=0.2)),
        GridSearchCV(pipeline(RidgeClassifier()), {"ridgeclassifier__alpha": [1]}, cv=2),
    ],
)
def test_pipelines_decide_alike_on_fresh_rows_and_read_no_dropped_column(estimator):
    model = Model.from_sklearn(estimator.fit(X, Y), X)
    assert agreement(model, estimator, FRESH) >= 0.999
    assert {column.name for column in model.encoding.columns} == {*NUMBERS, *CATEGORIES}


def test_probabilities_and_rare_categories_are_kept():
    estimator = pipeline(LogisticRegression()).fit(X, Y)
    model = Model.from_sklearn(estimator, X)
    assert np.allclose(model.predict_proba(X), estimator.predict_proba(X), atol=0.005)
    countries = next(c for c in model.encoding.columns if c.name == "native-country")
    assert {countries.reference, *countries.categories} >= set(X["native-country"])


def test_a_text_file_serves_as_the_table(tmp_path):
    estimator = pipeline(LogisticRegression()).fit(X, Y)
    X[NUMBERS + CATEGORIES].to_csv(tmp_path / "x.csv", index=False)
    assert Model.from_sklearn(estimator, tmp_path / "x.csv") == Model.from_sklearn(estimator, X)


def test_a_polars_pipeline_needs_no_pandas(monkeypatch):
    table = pl.DataFrame(X.to_dict("list"))
    estimator = pipeline(LogisticRegression()).fit(table, Y.to_numpy())
    expected = estimator.predict(table)
    monkeypatch.setattr("blindfair.importers.frames.find_spec", lambda name: None)
    assert np.mean(Model.from_sklearn(estimator, table).decide(table) == expected) >= 0.999


def test_a_bare_estimator_on_dummies_or_an_array():
    table = pd.get_dummies(X[["age", "education-num", "marital-status"]])
    named = RidgeClassifier().fit(table, Y)
    model = Model.from_sklearn(named, table)
    assert agreement(model, named, table) >= 0.999
    assert (model.decide(table.astype(int)) == model.decide(table)).all()
    unnamed = RidgeClassifier().fit(table.to_numpy(float), Y)
    assert Model.from_sklearn(unnamed, table).weights == model.weights
    with pytest.raises(InputError, match="unnamed columns"):
        Model.from_sklearn(unnamed, X)


def test_blanks_are_filled_as_the_imputers_fill_them():
    table = X[["age", "hours-per-week", "marital-status"]].copy()
    table.loc[::7, "age"] = np.nan
    table.loc[::5, "marital-status"] = np.nan
    columns = make_column_transformer(
        (
            make_pipeline(SimpleImputer(add_indicator=True), StandardScaler()),
            make_column_selector(dtype_include="number"),
        ),
        (make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder()), [2]),
    )
    estimator = make_pipeline(columns, LogisticRegression()).fit(table, Y)
    model = Model.from_sklearn(estimator, table)
    table.loc[::3, "hours-per-week"] = np.nan
    assert np.allclose(
        model.decision_function(table), estimator.decision_function(table), atol=0.01
    )


def test_one_absurd_value_does_not_spoil_the_import():
    estimator = pipeline(LogisticRegression()).fit(X, Y)
    table = X.copy()
    table.loc[0, "age"] = 10**9
    assert convert(estimator, table).agreement >= 0.999


def test_the_favourable_class_is_chosen_and_never_guessed_from_text():
    estimator = pipeline(RidgeClassifier()).fit(X, INCOME)
    with pytest.raises(InputError, match="Name the favourable class"):
        Model.from_sklearn(estimator, X)
    for favourable in estimator.classes_:
        model = Model.from_sklearn(estimator, X, favourable=favourable)
        assert np.mean(model.decide(X) == (estimator.predict(X) == favourable)) >= 0.999


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (pipeline(RidgeClassifier(), scaler=PolynomialFeatures()), "combines the columns"),
        (pipeline(RidgeClassifier(), scaler=FunctionTransformer(np.log1p)), "'age' adds a curve"),
        (pipeline(GaussianNB(), OneHotEncoder(sparse_output=False)), "cannot be imported"),
        (pipeline(SVC(tol=1)), "cannot be imported"),
    ],
)
def test_other_models_are_refused(estimator, message):
    with pytest.raises(InputError, match=message):
        Model.from_sklearn(estimator.fit(X, Y), X)


def test_too_few_bits_three_classes_and_unfitted_models_are_refused():
    with pytest.raises(InputError, match="decides only"):
        Model.from_sklearn(pipeline(LogisticRegression()).fit(X, Y), X, weight_bits=3)
    for estimator in (LogisticRegression(), RidgeClassifier().fit(X[NUMBERS], X["race"])):
        with pytest.raises(InputError, match="two classes"):
            Model.from_sklearn(estimator, X)
