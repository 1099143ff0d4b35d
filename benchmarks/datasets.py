"""The paper's five data sets, read from a folder with a `datasets.json` and split at random."""

import argparse
import json
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from blindfair.documents.terms import Attribute, Terms

NAMES = ("adult", "bank", "compas", "german", "sqf")
DEFAULT_FOLDER = Path(
    os.environ.get("BLINDFAIR_DATA", Path(__file__).resolve().parents[2] / "shared" / "data")
)


@dataclass(frozen=True)
class People:
    table: pl.DataFrame  # the features, and nothing else
    labels: np.ndarray  # True where the outcome is favourable
    answers: np.ndarray  # (people, attributes): 1 + the category's position

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: np.ndarray) -> "People":
        return People(self.table[rows], self.labels[rows], self.answers[rows])


@dataclass(frozen=True)
class Dataset:
    name: str
    people: People
    terms: Terms  # a cohort that asks for the set's sensitive attributes, with default settings
    paper_rows: int  # how many rows the paper trains on

    def split(self, seed: int, rows: int | None = None) -> tuple[People, People]:
        """`rows` people to train on (the paper's number by default), and all the others."""
        order = np.random.default_rng(seed).permutation(len(self.people))
        rows = rows or self.paper_rows
        return self.people.take(order[:rows]), self.people.take(order[rows:])


def load(name: str, folder: Path = DEFAULT_FOLDER) -> Dataset:
    about = json.loads((Path(folder) / "datasets.json").read_text())[name]
    table = pl.read_csv(Path(folder) / about["file"], infer_schema=False)
    attributes = [
        Attribute(name=column, categories=tuple(table[column].unique().sort()))
        for column in about["sensitive"]
    ]
    people = People(
        table.select(pl.col(about["numeric"]).cast(pl.Float64), *about["categorical"]),
        (table[about["label"]] == about["positive"]).to_numpy(),
        table.select(pl.col(about["sensitive"]).rank("dense")).to_numpy().astype(np.int64),
    )
    terms = Terms(name=name, attributes=attributes, notice="A benchmark on public data.")
    return Dataset(name, people, terms, about["paper"]["n"])


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Adds `--data DIR` and `--sets NAME ...`."""
    parser.add_argument("--data", type=Path, default=DEFAULT_FOLDER, metavar="DIR")
    parser.add_argument("--sets", nargs="+", choices=NAMES, default=NAMES)
