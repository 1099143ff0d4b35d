"""Invented populations whose disparity is known."""

from functools import cache
from importlib import resources

import numpy as np
import polars as pl

from benchmarks.datasets import Dataset, People
from blindfair.documents.terms import Attribute, Policy, Privacy, Terms

RHO = Privacy().rho / 5


def terms_of(*sizes, exact=False, **policy):
    attributes = [
        Attribute(name=f"a{place}", categories=tuple(f"c{index}" for index in range(size)))
        for place, size in enumerate(sizes)
    ]
    return Terms(
        name="test",
        attributes=attributes,
        notice="A test.",
        policy=Policy(**policy),
        privacy=Privacy(exact=exact),
    )


def draw(seed, people, *shares, columns=6, shift=1.0, bias=0.0, undisclosed=0.0):
    """One attribute for each list of shares. Each moves a feature that predicts the label."""
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(people, columns))
    answers = np.stack([rng.choice(len(own), people, p=own) for own in shares], axis=1)
    for place, own in enumerate(shares):
        features[:, place] += shift * np.linspace(-0.5, 0.5, len(own))[answers[:, place]]
    slopes = 1.5 / np.sqrt(1 + np.arange(columns))
    labels = features @ slopes + bias + rng.logistic(size=people) > 0
    answers = (answers + 1) * (rng.random(answers.shape) >= undisclosed)
    return People(pl.DataFrame(features), labels, answers)


@cache
def adult():
    table = pl.read_csv(resources.files("blindfair").joinpath("data/adult.csv.gz").read_bytes())
    people = People(
        table.drop("id", "fnlwgt", "race", "sex", "income"),
        (table["income"] == ">50K").to_numpy(),
        1 + (table["sex"] == "Male").to_numpy()[:, None],
    )
    return Dataset("adult", people, terms_of(2), 2**14)
