"""How often the schema check refuses an honest model, and how often it misses a disagreement."""

from collections import Counter
from collections.abc import Sequence

import polars as pl

from benchmarks import datasets
from benchmarks.report import Report
from benchmarks.workloads import Options
from blindfair.encoding import Column, Declared, fit_bins, fit_encoding, fitness, profiling
from blindfair.encoding.schema import Schema
from blindfair.errors import InputError

# Rows at the modeler and at the regulator.
SIZES = [
    (30, 30),
    (50, 500),
    (500, 50),
    (100, 100),
    (200, 800),
    (800, 200),
    (100, 5000),
    (3000, 3000),
]
SAMPLES = 10
NUMBERS, WORDS = pl.col(pl.Float64), pl.col(pl.String)
DISAGREEMENTS = {
    "× 1,000": NUMBERS * 1000,
    "÷ 1,000": NUMBERS / 1000,
    "× 12": NUMBERS * 12,
    "÷ 12": NUMBERS / 12,
    "codes for words": WORDS.rank("dense") + 100,
}


def run(options: Options, report: Report) -> None:
    checked: Counter[tuple[str, str]] = Counter()
    refused: Counter[tuple[str, str]] = Counter()

    def count(case: str, ours: pl.DataFrame, theirs: pl.DataFrame) -> None:
        schema = profiling.schema_of(theirs, Declared(), {})
        for model, columns in _models(ours).items():
            judged = [column for column in columns if column.name in theirs.columns]
            checked[case, model] += len(judged)
            refused[case, model] += sum(_refused(column, schema) for column in judged)

    names = datasets.NAMES if (options.data / "datasets.json").exists() else ()
    for name in names:
        table = datasets.load(name, options.data).people.table
        for ours, theirs in SIZES[:1] if options.quick else SIZES:
            for seed in range(options.size(SAMPLES, 1) if ours + theirs <= len(table) else 0):
                rows = table.sample(ours + theirs, seed=seed, shuffle=True)
                count("none", rows[:ours], rows[ours:])
        half = options.size(min(len(table) // 2, 2000), 200)
        rows = table.sample(2 * half, seed=0, shuffle=True)
        for case, change in DISAGREEMENTS.items():
            count(case, rows[:half], rows[half:].select(change))
    if not checked:
        return
    by_case: dict[str, dict[str, str]] = {}
    for (case, model), total in checked.items():
        row = by_case.setdefault(case, {"disagreement": case})
        row[model] = f"{refused[case, model]:,} of {total:,}"
    report.table("Schema check", list(by_case.values()), "Columns refused, on the five data sets.")
    honest = sum(number for (case, _), number in refused.items() if case == "none")
    report.target("Honest columns refused", honest, "at most", 0, "columns")


def _models(table: pl.DataFrame) -> dict[str, Sequence[Column]]:
    linear = fit_encoding(table).columns
    unprofiled = [column.model_copy(update={"profile": None}) for column in linear]
    return {"linear": linear, "bins": fit_bins(table), "linear, no profile": unprofiled}


def _refused(column: Column, schema: Schema) -> bool:
    try:
        fitness.check([column], schema)
    except InputError:
        return True
    return False
