"""What each person has spent, and the limits that a cohort's terms put on it.

A job is charged to the people whose shares enter it. That list never depends on an answer, so each
person's sum bounds their privacy loss even if jobs are chosen adaptively (Feldman and Zrnic 2021).

A job also counts as one *run* for everyone whom it lists, whether their shares enter or not.
Otherwise a party could say that it lacks all but a few of them, and so get run after run on one
table.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from blindfair.documents.terms import Terms
from blindfair.rpc.jobs import WHOLE_BUDGET

# In each run a cheating party can test one guess, and a right guess raises no alarm.
MAX_NOISY_RUNS = 20
MAX_EXACT_TRAININGS = 1000

MONITORING = "monitor"  # the kind of its jobs

_RUNS = {
    ("train", False): "trainings",
    ("train", True): "exact_trainings",
    ("certify", False): "attempts",
    ("audit", False): "audits",
    ("audit", True): "exact_audits",
    (MONITORING, False): "periods",
}
# As it is stored. `spent` includes `trained`, and both are in billionths of the budget.
ACCOUNT = np.dtype([(name, "<u4") for name in ("spent", "trained", *_RUNS.values())])

Accounts = NDArray[np.void]
Amounts = NDArray[np.int64]
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Cost:
    kind: str
    # The fraction of each person's privacy budget. None: an audit's default, yet to be worked out.
    budget: float | None = 0
    exact: bool = False

    @property
    def amount(self) -> int:
        """In billionths of the budget."""
        if self.exact:
            return 0
        assert self.budget is not None
        return round(self.budget * WHOLE_BUDGET)

    def most_runs(self, terms: Terms) -> int:
        """How many jobs of this sort may list one person."""
        if self.kind == "certify":
            return terms.max_attempts
        if self.kind == MONITORING:
            return len(terms.monitored)
        if self.exact:
            return MAX_EXACT_TRAININGS if self.kind == "train" else 1
        return MAX_NOISY_RUNS


def add(accounts: Accounts, cost: Cost, entered: Mask, times: int = 1) -> None:
    """Charge a job to the `accounts` of its list, in place. `entered` marks whose shares enter."""
    amounts = entered * cost.amount
    added = {"spent": amounts, _RUNS[cost.kind, cost.exact]: np.ones_like(amounts)}
    if cost.kind == "train":
        added["trained"] = amounts
    for name, more in added.items():
        accounts[name] = np.clip(accounts[name] + times * more, 0, 2**32 - 1)


def set_aside(terms: Terms, accounts: Accounts, monitored: Mask) -> None:
    """Count as spent, in place, what monitoring has yet to spend of these people's budgets."""
    to_come = np.maximum(len(terms.monitored) - accounts["periods"].astype(np.int64), 0)
    amounts = monitored * to_come * Cost(MONITORING, terms.period_budget).amount
    accounts["spent"] = np.minimum(accounts["spent"] + amounts, 2**32 - 1)


def has_runs_left(terms: Terms, accounts: Accounts, cost: Cost) -> Mask:
    return accounts[_RUNS[cost.kind, cost.exact]] < cost.most_runs(terms)


def budget_left(accounts: Accounts) -> Amounts:
    return _left(1, accounts["spent"])


def training_left(terms: Terms, accounts: Accounts) -> Amounts:
    return np.minimum(budget_left(accounts), _left(terms.training_limit, accounts["trained"]))


def reserve_left(terms: Terms, accounts: Accounts) -> Amounts:
    audited = accounts["spent"].astype(np.int64) - accounts["trained"]
    return np.minimum(budget_left(accounts), _left(terms.audit_reserve, audited))


def can_pay(terms: Terms, accounts: Accounts, cost: Cost) -> Mask:
    left = training_left(terms, accounts) if cost.kind == "train" else budget_left(accounts)
    return has_runs_left(terms, accounts, cost) & (left >= cost.amount)


def _left(limit: float, used: NDArray[np.integer]) -> Amounts:
    return np.maximum(round(limit * WHOLE_BUDGET) - used.astype(np.int64), 0)
