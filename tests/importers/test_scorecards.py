"""Scorecards and linear pipelines, against their libraries' own predictions on fresh rows."""

import numpy as np
import pandas as pd
import pytest
from optbinning import BinningProcess, Scorecard
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    KBinsDiscretizer,
    MinMaxScaler,
    OneHotEncoder,
    StandardScaler,
)
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from blindfair.errors import InputError
from blindfair.importers import from_estimator, from_file
from blindfair.model import Model
from tests.importers.lending import FRESH, NO_FILE, NUMBERS, WORDS, X, Y, assert_alike, imported

BINNED = ["age", "annual income", "ratio", "bureau", "home", "city", "branch"]


def binning(**options):
    categorical = [*WORDS, "branch"]
    return BinningProcess(BINNED, max_n_prebins=8, categorical_variables=categorical, **options)


def logistic(*parts):
    return make_pipeline(make_column_transformer(*parts), LogisticRegression(max_iter=500))


@pytest.fixture(scope="module")
def scorecard():
    card = Scorecard(
        binning(special_codes=[NO_FILE], split_digits=2),
        LogisticRegression(),
        scaling_method="pdo_odds",
        scaling_method_params={"pdo": 20, "odds": 1, "scorecard_points": 600},
        rounding=True,
    )
    return card.fit(X, 1 - Y, metric_special="empirical", metric_missing="empirical")


def test_optbinnings_scorecard_by_probability(scorecard):
    fresh = FRESH.replace({"city": {"York": "Atlantis"}})
    assert_alike(imported(scorecard, X, favourable=1), scorecard, fresh)
    model = imported(scorecard, X, favourable=0, threshold=0.7)
    assert np.mean(model.decide(fresh) == (scorecard.predict_proba(fresh)[:, 0] >= 0.7)) >= 0.999
    bureau = next(column for column in model.encoding.columns if column.name == "bureau")
    assert bureau.special == ((NO_FILE,),)
    assert bureau.cuts == tuple(scorecard.binning_process_.get_binned_variable("bureau").splits)
    with pytest.raises(InputError, match="more points to class 0"):
        from_estimator(scorecard, X)


def test_optbinnings_scorecard_by_its_rounded_points_and_as_its_saved_table(scorecard, tmp_path):
    points = scorecard.score(FRESH)
    assert (points == 600).sum() > 10
    assert (imported(scorecard, X, cutoff=600).decide(FRESH) == (points >= 600)).all()
    scorecard.table(style="detailed").to_csv(tmp_path / "card.csv")
    with pytest.raises(InputError, match="which codes"):
        from_file(tmp_path / "card.csv", X, cutoff=600)
    saved = from_file(tmp_path / "card.csv", X, cutoff=600, special=[NO_FILE])
    assert (Model.of(saved.family).decide(FRESH) == (points >= 600)).all()


@pytest.mark.parametrize("last", [LogisticRegression(), DecisionTreeClassifier(max_depth=4)])
def test_a_binning_process_in_a_pipeline(last):
    process = binning(
        special_codes={"no file": NO_FILE, "young": [18, 19]},
        selection_criteria={"iv": {"strategy": "highest", "top": 6}},
        binning_transform_params={"age": {"metric_special": "empirical"}},
    )
    estimator = make_pipeline(process, last).fit(X[BINNED], Y)
    assert_alike(imported(estimator, X), estimator, FRESH[BINNED])
    with pytest.raises(InputError, match="only makes bins"):
        from_estimator(process, X)


@pytest.mark.parametrize("encode", ["onehot", "ordinal"])
def test_kbins_pipelines(encode):
    bins = KBinsDiscretizer(6, encode=encode, quantile_method="averaged_inverted_cdf")
    estimator = logistic(
        (make_pipeline(SimpleImputer(strategy="median"), bins), NUMBERS[:4]),
        (OneHotEncoder(), [*WORDS, "insured"]),
    ).fit(X, Y)
    model = imported(estimator, X)
    assert_alike(model, estimator, FRESH)
    age = estimator[0].transformers_[0][1][1].bin_edges_[0]
    assert model.encoding.columns[0].cuts == tuple(age[1:-1])


def test_bins_beside_lines_that_are_clipped_or_have_a_missing_code():
    estimator = logistic(
        (
            make_pipeline(
                SimpleImputer(missing_values=NO_FILE, add_indicator=True), StandardScaler()
            ),
            ["bureau"],
        ),
        (
            FunctionTransformer(lambda table: table.clip(1e4, 9e4).fillna(0) / 1e4),
            ["annual income"],
        ),
        (MinMaxScaler(clip=True), ["ratio"]),
        (FunctionTransformer(lambda table: np.digitize(table, [25, 40.5], right=True)), ["age"]),
    ).fit(X, Y)
    model = imported(estimator, X)
    assert_alike(model, estimator, FRESH, cuts=False)
    age, income, _, bureau = model.encoding.columns
    assert (age.cuts, age.closed, bureau.missing) == ((25, 40.5), "right", (NO_FILE,))
    assert (income.low, income.high) == pytest.approx((1e4, 9e4))


@pytest.mark.parametrize("imputed", [False, True])
def test_none_is_the_category_that_the_pipeline_takes_it_for(imputed, tmp_path):
    def with_none(table):
        return table.assign(home=table["home"].astype(object).where(table["home"].notna(), None))

    # This imputer looks for NaN, so it lets None through.
    steps = [SimpleImputer(strategy="constant", fill_value="own")] * imputed
    encoder = make_pipeline(*steps, OneHotEncoder(handle_unknown="ignore"))
    estimator = logistic((encoder, ["home"]), (StandardScaler(), ["age", "ratio"]))
    estimator.fit(with_none(X), Y)
    X.to_csv(tmp_path / "applicants.csv", index=False)
    for table in (with_none(X), tmp_path / "applicants.csv"):
        assert_alike(imported(estimator, table), estimator, with_none(FRESH), cuts=False)


def test_booleans_of_get_dummies_under_a_scaler(tmp_path):
    table, fresh = (pd.get_dummies(own.drop(columns="annual income")) for own in (X, FRESH))
    estimator = make_pipeline(StandardScaler(), LogisticRegression()).fit(table, Y)
    table.to_csv(tmp_path / "dummies.csv", index=False)
    for source in (table, tmp_path / "dummies.csv"):
        assert_alike(imported(estimator, source), estimator, fresh, cuts=False)


@pytest.mark.parametrize(
    "step",
    [
        make_pipeline(FunctionTransformer(lambda table: table.astype(str)), OneHotEncoder()),
        make_pipeline(FunctionTransformer(lambda table: table + 0), OneHotEncoder()),
        FunctionTransformer(
            lambda table: table.map({3: 1, 10: 5, 11: 0, 40: 1, 75: 4}.get).astype(float)
        ),
    ],
)
def test_numbers_that_a_step_looks_up_are_categories(step):
    estimator = logistic((step, ["branch"]), (StandardScaler(), ["age"])).fit(X, Y)
    model = imported(estimator, X)
    assert_alike(model, estimator, FRESH, cuts=False)
    assert model.encoding.columns[1].kind in ("category", "groups")


def test_pandas_nullable_types_and_words_among_numbers():
    def as_saved(table):
        bureau = table["bureau"].astype(str).replace({str(NO_FILE): "no file"})
        return table.convert_dtypes().assign(bureau=bureau)

    numbers = FunctionTransformer(lambda table: table.apply(pd.to_numeric, errors="coerce"))
    estimator = logistic(
        (make_pipeline(numbers, SimpleImputer(add_indicator=True), StandardScaler()), ["bureau"]),
        (make_pipeline(SimpleImputer(), StandardScaler()), ["annual income", "late", "insured"]),
        (
            make_pipeline(
                SimpleImputer(missing_values=pd.NA, strategy="constant"), OneHotEncoder()
            ),
            ["home"],
        ),
    ).fit(as_saved(X), Y)
    assert_alike(imported(estimator, as_saved(X)), estimator, as_saved(FRESH), cuts=False)


def test_a_small_table_does_not_clip_fresh_rows():
    names = ["age", "ratio", "late", "bureau"]
    estimator = logistic((StandardScaler(), names)).fit(X, Y)
    model = imported(estimator, X[:40], threshold=0.7)
    assert np.mean(model.decide(FRESH) == (estimator.predict_proba(FRESH)[:, 1] >= 0.7)) >= 0.999


def test_a_threshold_needs_probabilities():
    estimator = LinearSVC().fit(X[["age", "ratio"]], Y)
    with pytest.raises(InputError, match="no probabilities"):
        from_estimator(estimator, X, threshold=0.7)


def test_a_column_that_counts_only_by_being_blank():
    def flagged(table):
        return table[["age"]].assign(owner=np.where(table["home"] == "own", 1, np.nan))

    steps = SimpleImputer(add_indicator=True), StandardScaler(), LogisticRegression()
    estimator = make_pipeline(*steps).fit(flagged(X), Y)
    assert_alike(imported(estimator, flagged(X)), estimator, flagged(FRESH), cuts=False)
