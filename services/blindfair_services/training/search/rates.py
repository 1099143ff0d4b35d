"""The second sum: each group's acceptance rate under each model.

It measures models' decisions directly, but with noise. The propensities' estimates have no such
jitter, and their error changes slowly along the path. Taking them as a Gaussian prior smooths the
measurements, and says how much doubt is left.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy import special

from blindfair.rules import Rows
from blindfair_services.training.instruments import Floats
from blindfair_services.training.search.propensity import Propensities
from blindfair_services.training.search.releases import NoisySums, release
from blindfair_services.training.search.survey import Survey
from blindfair_services.training.search.task import Task
from blindfair_services.training.signed_sums import SumLayout
from blindfair_services.training.tall import BitTable, blocks, column_sums

_MEASURED = 24  # candidates, spread evenly; those between them differ in few decisions
_COUNTING = 6  # columns that count the people in a rule's rows, on which all their rates rest
# An incumbent has no neighbours on the path to lend it precision, so it is measured more often.
_INCUMBENT_COLUMNS = 6
_OVERFIT = 1.7  # members of a group whose correction each fitted coefficient spoils
_MISFIT = (
    0.7  # how far off the propensities may be, as a proportion of the people whom a change affects
)
_MISJUDGED = 0.25  # and as a proportion of the disparity that it does see


@dataclass(frozen=True, repr=False)
class RateEstimates:
    """Each group's estimated acceptance rates, among the rows that one rule counts."""

    sizes: Floats
    size_error: float
    means: Floats  # (groups, models)
    noise: Floats  # the variance that privacy noise leaves in each mean
    overall: Floats  # each model's rate among all of these rows, which is exact

    def discounted(self, terms: Floats) -> "RateEstimates":
        """The rates without the part of each model's correction that is overfitted.

        That part grows with the `terms` that were fitted for each member of a group. This is a rule
        of thumb from simulations, so half of the discount is added to the doubt.
        """
        # Uncorrected, a group's scores would lie as far from everyone's as under model 0.
        own, all_ = (special.ndtri(np.clip(r, 1e-3, 1 - 1e-3)) for r in (self.means, self.overall))
        uncorrected = special.ndtr(all_ + own[:, :1] - all_[0]) - special.ndtr(all_)
        overfit = np.minimum(_OVERFIT * terms / np.maximum(self.sizes, 1)[:, None], 0.5)
        lost = overfit * (self.overall + uncorrected - self.means)
        means = np.clip(self.means + lost, 0, 1)
        return replace(self, means=means, noise=self.noise + (lost / 2) ** 2)


def columns_for(task: Task) -> int:
    """The second sum's width. It depends on no answer, so the regulator can be told ahead."""
    each = _COUNTING + _MEASURED + _INCUMBENT_COLUMNS * len(task.incumbents)
    return each * len(task.goal.measured_rows)


def measure(
    noisy_sums: NoisySums,
    layout: SumLayout,
    task: Task,
    decisions: NDArray[np.bool_],
    survey: Survey,
    propensities: Propensities,
) -> dict[Rows, RateEstimates]:
    """`decisions` has a column for each candidate, and then one for each incumbent."""
    # A block of questions for each rule's rows: who is in them, and whom each model accepts there.
    models, names = decisions.shape[1], task.goal.measured_rows
    block, candidates = 1 + models, models - len(task.incumbents)
    asked, counted = BitTable(task.people, block * len(names)), list(map(task.rows, names))
    for run in blocks(asked):
        questions = np.insert(decisions[run], 0, True, axis=1)
        asked[run] = np.hstack([questions & rows[run, None] for rows in counted])
    in_block = np.r_[
        np.zeros(_COUNTING, int),
        np.linspace(1, candidates, _MEASURED).round().astype(int),
        np.arange(1 + candidates, block).repeat(_INCUMBENT_COLUMNS),
    ]
    columns = np.concatenate([in_block + block * place for place in range(len(names))])
    signs = BitTable(task.people, len(columns))
    for run in blocks(signs):
        signs[run] = asked[run].take(columns, axis=1)
    sums, variance = release(noisy_sums, signs, layout)
    # A sum of signs is twice the count, less the group's size, which is question 0.
    reads = 2 * np.eye(asked.shape[1])[columns]
    reads[:, 0] -= 1

    totals = column_sums(asked)
    counts, errors = _posterior(
        sums, reads, variance, asked[task.fitted], totals, survey, propensities
    )
    found = {}
    for place, name in enumerate(names):
        at, own = place * block, slice(place * block + 1, (place + 1) * block)
        size_variance = errors[:, at, at, None]
        sizes = np.maximum(counts[:, at, None], np.sqrt(size_variance) + 1)
        overall = totals[own] / max(totals[at], 1)
        means = np.clip(overall + (counts[:, own] - overall * counts[:, at, None]) / sizes, 0, 1)
        noise = np.diagonal(errors, 0, 1, 2)[:, own] - 2 * means * errors[:, at, own]
        noise = np.maximum(noise + means**2 * size_variance, 0) / sizes**2
        size_error = float(np.sqrt(size_variance.mean()))
        found[name] = RateEstimates(counts[:, at], size_error, means, noise, overall)
    return found


def _posterior(
    sums: Floats,
    reads: Floats,
    variance: float,
    fitted: NDArray[np.bool_],
    totals: Floats,
    survey: Survey,
    propensities: Propensities,
) -> tuple[Floats, Floats]:
    """Each group's count for each question, and the covariance of its errors."""
    centred = fitted.astype(np.float32) - fitted.mean(axis=0, dtype=np.float32)
    together = (centred.T @ centred).astype(float) / len(centred)
    misfit = _MISFIT**2 * together @ together / len(together)
    counts, errors = [], []
    for group, leaning in enumerate((propensities.weights @ centred).astype(float)):
        proportions = totals / totals[0] + leaning
        size = float(np.clip(survey.sizes[group], survey.size_error + 1, totals[0]))
        sampled = size * len(fitted) / totals[0]
        prior = together * (propensities.doubt[group] + 1 / sampled) + misfit
        prior = size**2 * (prior + _MISJUDGED**2 * np.outer(leaning, leaning))
        prior += survey.size_error**2 * np.outer(proportions, proportions)
        expected = survey.sizes[group] * proportions
        seen = reads @ prior
        gain = np.linalg.solve(seen @ reads.T + variance * np.eye(len(reads)), seen).T
        counts.append(expected + gain @ (sums[group] - reads @ expected))
        errors.append(prior - gain @ seen)
    return np.array(counts), np.array(errors)
