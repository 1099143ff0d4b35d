"""A made-up population, and the ways in which another party might hold it."""

import numpy as np
import polars as pl

from blindfair.encoding import Declared, profiling

JOBS = ["Clerk", "Self-employed", "Nurse", "Driver"]


def applicants(count, seed):
    rng = np.random.default_rng(seed)
    return pl.DataFrame(
        {
            "income": rng.lognormal(10.6, 0.5, count).round(),
            "debt": rng.beta(2, 5, count).round(3),
            "gain": np.where(rng.random(count) < 0.85, 0, rng.lognormal(8, 1, count)).round(),
            "age": rng.integers(18, 80, count),
            "owner": rng.integers(0, 2, count),
            "job": rng.choice(JOBS, count, p=[0.55, 0.15, 0.2, 0.1]),
            "country": rng.choice(["United States", "Mexico"], count, p=[0.9, 0.1]),
            "zone": rng.choice([1, 2, 3, 4], count, p=[0.55, 0.24, 0.14, 0.07]),
            "late": (rng.random(count) < 0.07).astype(int),
        }
    )


def schema_of(table, earlier=None, **declared):
    published = dict(earlier.columns) if earlier else {}
    sample = table[profiling.sample_places(*table.shape)]
    return profiling.schema_of(sample, Declared(**declared), published)


def every(nth, name, value):
    chosen = pl.int_range(pl.len()) % nth == 0
    return pl.when(chosen).then(pl.lit(value)).otherwise(pl.col(name)).alias(name)


income, debt, age, job = map(pl.col, ["income", "debt", "age", "job"])
tenth = (debt * 10).floor().cast(int) * 10
# These are caught even in a model that has no profile of its own.
PLAIN_DISAGREEMENTS = {
    "thousands": income / 1000,
    "cents": income * 100,
    "monthly": income / 12,
    "logarithm": income.log(),
    "standardised": (income - income.mean()) / income.std(),
    "negated": -income,
    "percent": debt * 100,
    "bands": pl.format("{}%-<{}%", tenth, tenth + 10).alias("debt"),
    "thousands beside zeros": pl.col("gain") / 1000,
    "year of birth": (2026 - age).alias("age"),
    "date of birth": pl.format("{}-03-04", 2026 - age).alias("age"),
    "one and two": pl.col("owner") + 1,
    "yes and no": pl.col("owner").replace_strict({0: "No", 1: "Yes"}),
    "codes": job.replace_strict(JOBS, [1, 2, 3, 4]),
    "initials": job.str.head(1),
    "one hyphen": job.replace("Self-employed", "Self employed"),
    "one word": job.replace("Nurse", "Health care"),
    "identifiers": pl.format("J-{}", pl.int_range(pl.len())).alias("job"),
    "empty numbers": pl.lit(None, pl.Float64).alias("income"),
    "empty categories": pl.lit(None, pl.String).alias("job"),
}
SUBTLE_DISAGREEMENTS = {
    "another currency": income * 1.5,
    "one code": pl.col("zone").replace(4, 0),
    "merged codes": pl.col("zone").replace(4, 3),
    "a flag never set": pl.lit(0).alias("late"),
    "blanks for all but zeros": pl.when(pl.col("gain") == 0).then(0).alias("gain"),
    "band numbers": (age // 20).alias("age"),
    "all the same": pl.lit(40).alias("age"),
    "swapped": job.replace({"Clerk": "Driver", "Driver": "Clerk"}),
    "merged": job.replace("Driver", "Clerk"),
    "blank numbers": every(5, "income", None),
    "blank categories": every(5, "job", None),
    "blanks for zeros": pl.col("gain").replace(0, None),
    "a code for none": every(12, "age", 999),
    "a word for none": every(10, "age", "unknown"),
}
