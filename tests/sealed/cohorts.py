"""Small synthetic cohorts in which an unconstrained model is unfair."""

from dataclasses import dataclass

import numpy as np

from benchmarks import slsqp
from benchmarks.sealed_pair import train
from blindfair.documents.terms import Attribute, Terms
from blindfair.encoding import Encoding, fit_encoding


@dataclass
class Cohort:
    terms: Terms
    answers: np.ndarray
    encoding: Encoding
    levels: np.ndarray
    labels: np.ndarray

    @property
    def design(self):
        return self.encoding.design(self.levels)

    @property
    def covariances(self):
        return slsqp.covariances(self.design, self.answers)

    def train(self, plan, rho=None, groupings=()):
        return train(
            self.terms, self.answers, self.encoding, self.levels, self.labels, plan, rho, groupings
        )


def terms_of(*sizes):
    attributes = [
        Attribute(name=f"a{place}", categories=[f"c{index}" for index in range(size)])
        for place, size in enumerate(sizes)
    ]
    return Terms(name="test", attributes=attributes, notice="A test.")


def synthetic(*shares, people=2500, features=6, weight_bits=12):
    """Each of `shares` gives an attribute's chances: of no answer, then of each category."""
    rng = np.random.default_rng(0)
    answers = np.column_stack([rng.choice(len(share), people, p=share) for share in shares])
    table = rng.normal(size=(people, features))
    for column, share in zip(answers.T, shares, strict=True):
        table += 0.5 * rng.normal(size=(len(share), features))[column]
    labels = (table - table.mean(axis=0)).sum(axis=1) + rng.logistic(size=people) > 0.5
    columns = {f"x{place}": column for place, column in enumerate(table.T)}
    encoding = fit_encoding(columns, weight_bits=weight_bits)
    terms = terms_of(*(len(share) - 1 for share in shares))
    return Cohort(terms, answers, encoding, encoding.levels(columns), labels)
