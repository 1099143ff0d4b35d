"""Targeted training with the answers in the clear, for experiments that need many runs.

The sums carry as much noise as both parties add, from a seeded generator. This hides nothing.
"""

import numpy as np

from benchmarks.datasets import People
from blindfair import rules
from blindfair.documents.frontier import Frontier
from blindfair.documents.terms import Grouping, Terms
from blindfair.encoding.declared import Declared
from blindfair.model import Model
from blindfair_services.training import targeted
from blindfair_services.training.search import fair_model
from blindfair_services.training.search.survey import ValueIndicators
from blindfair_services.training.signed_sums import Signs, SumLayout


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


def pass_chance(terms: Terms, people: People, decisions: np.ndarray) -> float:
    """Of one noisy verdict on these people."""
    counted = {"all": slice(None), "favourable": people.labels, "unfavourable": ~people.labels}
    groupings = []
    for grouping in terms.groupings(terms.policy.groupings):
        groups, counts = group_of(terms, grouping, people.answers), {}
        for name, rows in counted.items():
            members = np.bincount(groups[rows], minlength=1 + grouping.size).tolist()
            accepted = np.bincount(groups[rows], decisions[rows], 1 + grouping.size).tolist()
            counts[name] = rules.Counts(members[1:], accepted[1:], undisclosed=members[0])
        groupings.append(counts)
    return rules.pass_chance(rules.largest_margin(terms.policy, groupings))


def prepare(
    terms: Terms,
    people: People,
    incumbents: tuple = (),
    rho: float | None = None,
    validation: targeted.Validation | None = None,
    **goal: object,
) -> tuple[SumLayout, targeted.Task, ValueIndicators]:
    """What the modeler's side takes. The budget is a fifth of the cohort's, as by default."""
    wanted, table = targeted.Goal(terms.policy, **goal), people.table
    task = targeted.Task.gather(
        wanted, people.labels, table, table.columns, Declared(), table.pipe, incumbents, validation
    )
    value_indicators, groupings = (
        targeted.value_indicators_for(task),
        terms.groupings(terms.policy.groupings),
    )
    columns = targeted.columns_for(task, value_indicators)
    return (
        SumLayout(groupings, len(people), columns, rho or terms.privacy.rho / 5),
        task,
        value_indicators,
    )


def train(terms: Terms, people: People, seed: int, **options: object) -> tuple[Model, Frontier]:
    layout, task, value_indicators = prepare(terms, people, **options)
    generator = np.random.default_rng([seed, 1])

    def noisy_sums(signs: Signs) -> np.ndarray:
        sums = exact_sums(terms, people.answers, 2 * signs[:].astype(np.int8) - 1)
        deviation = (2 * layout.variance(signs.shape[1])) ** 0.5
        return sums + np.rint(generator.normal(0, deviation, sums.shape)).astype(np.int64)

    return fair_model.train(noisy_sums, layout, task, value_indicators)
