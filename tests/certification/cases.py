"""Certifications to run, and their verdicts in clear integer arithmetic."""

import itertools
from dataclasses import dataclass, field
from fractions import Fraction
from functools import partial

import numpy as np

from benchmarks.pair import run_pair, share_answers
from blindfair.crypto.commitment import Opening
from blindfair.documents.terms import Attribute, Policy, Terms
from blindfair.encoding import Encoding, NumberColumn
from blindfair.families.linear.architecture import LinearArchitecture
from blindfair.families.public import Committed
from blindfair_services import families
from blindfair_services.certification import protocol
from blindfair_services.engine.channel import Channel

SEX = Attribute(name="sex", categories=("f", "m"))
RACE = Attribute(name="race", categories=tuple("abcde"))


def numbers(*steps, **bits):
    columns = (
        NumberColumn(name=f"x{place}", low=0, high=1, steps=top) for place, top in enumerate(steps)
    )
    return Encoding(columns=tuple(columns), **bits)


@dataclass
class Case:
    """`levels` has a row for each of `answers`, then one for each missing row."""

    answers: np.ndarray
    levels: np.ndarray
    weights: tuple = (-1, 2)
    encoding: Encoding = field(default_factory=lambda: numbers(1))
    policy: Policy = field(default_factory=lambda: Policy(min_group=5, min_accepted=3))
    attributes: tuple = (SEX,)
    scale: float | None = None
    exact: bool = True
    labels: list | None = None  # 1, 0 or None for each row

    def __post_init__(self):
        self.terms = Terms(
            name="test", notice="A test.", attributes=self.attributes, policy=self.policy
        )
        self.levels = np.array(self.levels, np.uint16).reshape(-1, len(self.weights))
        self.answers = np.array(self.answers, int).reshape(-1, len(self.attributes))
        self.opening = Opening.fresh(self.weights)
        self.held, self.kept = share_answers(self.terms, self.answers, np.random.default_rng(0))
        self.statement = protocol.Statement(
            self.terms.groupings(self.policy.groupings),
            self.policy,
            len(self.answers),
            len(self.levels) - len(self.answers),
            self.exact,
            self.encoding.score_bits,
            self.scale,
        )
        self.model = Committed(
            architecture=LinearArchitecture(encoding=self.encoding),
            commitments=self.opening.commitments,
        )
        given = np.array(self.labels or [None] * len(self.levels))
        self.labelled = protocol.Labels(given == 1, given == 0)

    @property
    def modeler_source(self):
        return partial(families.modeler_scores, model=self.model, opening=self.opening)

    @property
    def regulator_source(self):
        return partial(families.regulator_scores, model=self.model, inputs=self.levels)

    def certify(self, modeler=protocol.modeler, channel=Channel):
        return run_pair(
            lambda run: modeler(run, self.held, self.statement, self.modeler_source),
            lambda run: protocol.regulator(
                run, self.kept, self.statement, self.regulator_source, self.labelled
            ),
            modeler_channel=channel,
        )[1]

    @property
    def scores(self):
        shifts = [term.shift for term in self.encoding.terms]
        return ((self.levels.astype(np.int64) << shifts) @ np.array(self.weights)).tolist()

    def scores_by_group(self, grouping):
        groups = {group: [] for group in grouping.groups}
        for answers, score in zip(self.answers.tolist(), self.scores, strict=False):
            given = dict(zip(self.attributes, answers, strict=True))
            group = tuple(
                dict(enumerate(attribute.categories, 1)).get(given[attribute])
                for attribute in grouping.attributes
            )
            groups.get(group, []).append(score)
        return list(groups.values())

    def covariance_bound(self):
        """The largest covariance with a score that the missing rows leave possible, or more."""
        rows, total = len(self.levels), sum(self.scores)
        missing = self.scores[len(self.answers) :]
        gap = max(
            abs(rows * sum(scores) - len(scores) * total)
            for grouping in self.statement.groupings
            for scores in self.scores_by_group(grouping)
        )
        slack = rows * sum(map(abs, missing)) + len(missing) * abs(total)
        return Fraction(gap + slack, max(rows, 1) ** 2)

    def clear_verdict(self):
        policy, k, verdicts = self.policy, self.statement.missing, set()
        for grouping in self.statement.groupings:
            groups = [
                (sum(score >= 0 for score in scores), len(scores) + k)
                for scores in self.scores_by_group(grouping)
                if len(scores) + k >= policy.min_group
            ]
            if len(groups) < 2 or sum(a for a, _ in groups) < policy.min_accepted:
                verdicts.add("inconclusive")
            elif any(
                Fraction(a, n) * 100 < Fraction(str(policy.rule)) * Fraction(b + k, m)
                for (a, n), (b, m) in itertools.permutations(groups, 2)
            ):
                verdicts.add("fail")
        if policy.covariance is not None and (
            self.covariance_bound() * Fraction(self.scale) > policy.covariance
        ):
            verdicts.add("fail")
        return min(verdicts, default="pass")


def counted(*groups, missing=0, **options):
    """A case with (accepted, members) in each category, and a model that reads one indicator."""
    answers = [index for index, (_, n) in enumerate(groups, 1) for _ in range(n)]
    decisions = [row < a for a, n in groups for row in range(n)] + [False] * missing
    return Case(answers, [[1, decision] for decision in decisions], **options)
