"""Made-up applicants, as untidy as a lender's, and ways to compare an import with its source."""

import numpy as np
import pandas as pd

from blindfair.importers import from_estimator
from blindfair.model import Model

NUMBERS = ["age", "annual income", "ratio", "bureau", "late"]
WORDS = ["home", "city"]
NO_FILE = -999


def applicants(rows, seed):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "age": random.integers(18, 80, rows),
            "annual income": random.lognormal(10.5, 0.7, rows).round(2),
            "ratio": random.beta(2, 5, rows).astype(np.float32),
            "bureau": random.integers(520, 830, rows),
            "late": random.poisson(0.6, rows),
            "home": random.choice(["own", "rent", "with parents"], rows),
            "city": random.choice(["Aachen", "Köln", "Malmö", "Zürich", "York", "Łódź"], rows),
            "branch": random.choice([3, 10, 11, 40, 75], rows),
            "insured": random.random(rows) < 0.3,
        }
    )
    table.loc[random.random(rows) < 0.1, "annual income"] = np.nan
    table.loc[random.random(rows) < 0.08, "bureau"] = NO_FILE
    table.loc[random.random(rows) < 0.12, "home"] = None
    odds = (
        np.where(table["bureau"] < 0, 0.6, (table["bureau"] - 660) / 70)
        + np.log(table["annual income"].fillna(9_000) / 30_000)
        - 3 * table["ratio"]
        - 0.5 * table["late"]
        - ((table["age"] - 48) / 25) ** 2
        + table["home"].map({"own": 0.9, "rent": 0, "with parents": -0.4}).fillna(-1.2)
        + table["city"].isin(["Köln", "York"])
        + table["branch"].isin([10, 75])
        + 0.6 * table["insured"]
    )
    return table, (odds + random.logistic(size=rows) > -0.8).astype(int)


X, Y = applicants(1500, 1)
FRESH, FRESH_Y = applicants(4000, 2)


def categorised(table, names=(*WORDS, "branch")):
    return table.astype(
        {name: pd.CategoricalDtype(sorted(X[name].dropna().unique())) for name in names}
    )


def imported(estimator, table, **options):
    return Model.of(from_estimator(estimator, table, **options).family)


def on_the_cuts(model, table):
    """Rows of `table` with a number on each of the model's cuts, and a hair either side."""
    parts = []
    for place, column in enumerate(model.encoding.columns):
        cuts = np.array(getattr(column, "cuts", ()))
        if not len(cuts):
            continue
        dtype = np.float32 if table[column.name].dtype == np.float32 else np.float64
        cuts = np.concatenate([cuts, cuts.astype(np.float32), cuts.round(2)]).astype(dtype)
        points = np.concatenate([np.nextafter(cuts, -np.inf), cuts, np.nextafter(cuts, np.inf)])
        if 0 in column.missing:  # to LightGBM, 1e-40 is zero too
            points = points[(points == 0) | (np.abs(points) > 1e-30)]
        rows = table.sample(len(points), replace=True, random_state=place)
        parts.append(rows.assign(**{column.name: points}))
    return pd.concat(parts, ignore_index=True)


def assert_alike(model, estimator, table, *, cuts=True):
    """Probabilities show a wrong turn in any one tree, which a decision mostly hides."""
    assert np.mean(model.decide(table) == estimator.predict(table)) >= 0.999
    for rows in [table, on_the_cuts(model, table)] if cuts else [table]:
        np.testing.assert_allclose(
            model.predict_proba(rows), estimator.predict_proba(rows), atol=2e-4 if cuts else 5e-3
        )
