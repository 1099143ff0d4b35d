"""Targeted training with the answers in the clear, for experiments that need many runs.

The sums carry as much noise as the regulator's, from a seeded generator. This hides nothing.
"""

import numpy as np

from benchmarks.datasets import People
from blindfair.documents.frontier import Frontier
from blindfair.documents.terms import Grouping, Terms
from blindfair.encoding import fit_encoding
from blindfair.model import Model
from blindfair_services.protocols.targeted import releases, search


def group_of(terms: Terms, grouping: Grouping, answers: np.ndarray) -> np.ndarray:
    """1 + the position of each person's group, or 0 for none."""
    own = answers[:, [terms.attributes.index(attribute) for attribute in grouping.attributes]]
    shape = [len(attribute.categories) for attribute in grouping.attributes]
    return np.where(own.all(axis=1), 1 + np.ravel_multi_index(own.T - 1, shape, mode="clip"), 0)


def exact_sums(terms: Terms, answers: np.ndarray, rows: np.ndarray) -> np.ndarray:
    tables = []
    for grouping in terms.groupings(terms.policy.groupings):
        groups = group_of(terms, grouping, answers)
        tables += [rows[groups == g].sum(axis=0, dtype=np.int64) for g in range(1 + grouping.size)]
    return np.array(tables)


def ratio(terms: Terms, answers: np.ndarray, decisions: np.ndarray) -> float:
    """The p% among groups of the policy's minimum size, in the grouping where it is lowest."""
    worst = 100.0
    for grouping in terms.groupings(terms.policy.groupings):
        groups = group_of(terms, grouping, answers)
        sizes, accepted = np.bincount(groups)[1:], np.bincount(groups, decisions)[1:]
        compared = sizes >= terms.policy.min_group
        rates = accepted[compared] / sizes[compared]
        worst = min(worst, 100 * rates.min() / rates.max() if rates.any() else 0)
    return worst


def train(terms: Terms, people: People, seed: int) -> tuple[Model, Frontier]:
    """With a fifth of the cohort's budget, as by default."""
    groupings, rho = terms.groupings(terms.policy.groupings), terms.privacy.rho / 5
    deviation = releases.release_variance(groupings, rho) ** 0.5
    generator = np.random.default_rng([seed, 1])

    def noisy_sums(rows: np.ndarray) -> np.ndarray:
        sums = exact_sums(terms, people.answers, rows)
        return sums + np.rint(generator.normal(0, deviation, sums.shape)).astype(np.int64)

    encoding = fit_encoding(people.table)
    levels = encoding.levels(people.table)
    return search.train(noisy_sums, groupings, encoding, levels, people.labels, terms.policy, rho)
