"""How long an import takes, and how often it decides as its source on rows that neither saw."""

import time
from importlib.resources import files

import numpy as np

from benchmarks.report import Report
from benchmarks.workloads import Options
from blindfair.errors import InputError
from blindfair.sklearn_import import convert

NUMBERS = ["age", "education-num", "capital-gain", "capital-loss", "hours-per-week"]
CATEGORIES = ["workclass", "marital-status", "occupation", "native-country"]
THRESHOLD = 0.3


def run(options: Options, report: Report) -> None:
    import pandas as pd

    adult = pd.read_csv(files("blindfair") / "data/adult.csv.gz").sample(frac=1, random_state=0)
    people = adult[NUMBERS + CATEGORIES].astype(dict.fromkeys(CATEGORIES, "category"))
    size = options.size(16_384)
    table, fresh, labels = people[:size], people[size:], adult["income"][:size] == ">50K"
    rows = []
    for name, estimator in _estimators(options).items():
        estimator.fit(table, labels)
        started = time.perf_counter()
        try:
            model = convert(estimator, table, threshold=THRESHOLD).model
        except InputError:
            rows.append(
                {"source": name, "s": time.perf_counter() - started, "agreement": "refused"}
            )
            continue
        seconds = time.perf_counter() - started
        wanted = estimator.predict_proba(fresh)[:, 1] >= THRESHOLD
        agreement = 100 * float(np.mean(model.decide(fresh) == wanted))
        rows.append({"source": name, "s": seconds, "agreement": f"{agreement:.3f}%"})
        report.target(f"Import of {name}", agreement, "at least", 99.9, "% of fresh rows")
    report.table(
        "Imports",
        rows,
        f"Each is fitted on {size:,} rows of Adult, imported once with threshold={THRESHOLD}, and "
        f"compared with its library on the other {len(fresh):,}.",
    )


def _estimators(options: Options) -> dict:
    from lightgbm import LGBMClassifier
    from optbinning import BinningProcess, Scorecard
    from sklearn.compose import make_column_transformer
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler
    from xgboost import XGBClassifier

    def encoded(last):
        one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
        columns = make_column_transformer((StandardScaler(), NUMBERS), (one_hot, CATEGORIES))
        return make_pipeline(columns, last)

    many, some = options.size(500, 20), options.size(250, 10)
    binning = BinningProcess(NUMBERS + CATEGORIES, categorical_variables=CATEGORIES)
    return {
        "logistic regression": encoded(LogisticRegression(max_iter=500)),
        "optbinning's Scorecard": Scorecard(binning, LogisticRegression()),
        f"LightGBM, {many} trees of 64 leaves": LGBMClassifier(
            n_estimators=many, num_leaves=64, verbose=-1
        ),
        "XGBoost, 100 trees of depth 4": XGBClassifier(max_depth=4, enable_categorical=True),
        f"a forest of {some} trees of depth 8": encoded(RandomForestClassifier(some, max_depth=8)),
        f"a forest of {some} full trees": encoded(RandomForestClassifier(some)),
    }
