"""How the parties agree, before a job is paid for, on its cost and on who can pay that.

Inputs   Both: the match, and their own accounts of the people listed.
Output   To both: the cost, and who can pay it by each party's count.

The party that started the job sends the amount and one bit a person, and the other answers with its
own bits. A share enters only if both say so, so neither relies on the other's count. Nothing here
depends on an answer or on a table's content.
"""

from dataclasses import dataclass, replace

import numpy as np

from blindfair.audit.plan import MIN_BUDGET, default_budget
from blindfair.documents.terms import Terms
from blindfair.errors import CheckFailedError
from blindfair.rpc.jobs import WHOLE_BUDGET
from blindfair_services.cohorts import accounts as limits
from blindfair_services.cohorts.accounts import Accounts, Amounts, Cost, Mask
from blindfair_services.cohorts.matching import Match, receive_bits
from blindfair_services.engine.channel import Channel
from blindfair_services.runtime.codes import Refusal

_FEW = 10  # a job leaves out at most one in this many of its people, or it is refused


@dataclass(frozen=True, repr=False)
class Payers:
    """Who can pay `cost`, by our count and by the other party's: a bit for each listed person."""

    cost: Cost
    ours: Mask
    theirs: Mask


def propose(channel: Channel, terms: Terms, match: Match, accounts: Accounts, cost: Cost) -> Payers:
    """For the party that started the job. The other has no say in a default budget."""
    if cost.budget is None and not cost.exact:
        cost = replace(cost, budget=_default_budget(terms, accounts[match.held], cost))
    ours = _who_can_pay(terms, match, accounts, cost)
    channel.send("amount", np.array([cost.amount], "<i8"))
    channel.send("can pay", np.packbits(ours))
    theirs = receive_bits(channel, "can pay", len(ours))
    return _agreed(terms, match, Payers(cost, ours, theirs))


def answer(channel: Channel, terms: Terms, match: Match, accounts: Accounts, cost: Cost) -> Payers:
    amount = int(channel.receive_array("amount", (1,), np.int64)[0])
    theirs = receive_bits(channel, "can pay", len(accounts))
    if cost.budget is None and MIN_BUDGET <= amount / WHOLE_BUDGET <= 1:
        cost = replace(cost, budget=amount / WHOLE_BUDGET)
    if (cost.budget is None and not cost.exact) or amount != cost.amount:
        raise CheckFailedError("message")
    payers = _agreed(terms, match, Payers(cost, _who_can_pay(terms, match, accounts, cost), theirs))
    channel.send("can pay", np.packbits(payers.ours))
    channel.flush()
    return payers


def _default_budget(terms: Terms, accounts: Accounts, cost: Cost) -> float:
    may_run = limits.has_runs_left(terms, accounts, cost)
    reserve = _what_most_have(limits.reserve_left(terms, accounts) * may_run)
    budget = _what_most_have(limits.budget_left(accounts) * may_run)
    return max(default_budget(reserve / WHOLE_BUDGET, budget / WHOLE_BUDGET), MIN_BUDGET)


def _who_can_pay(terms: Terms, match: Match, accounts: Accounts, cost: Cost) -> Mask:
    # Runs are limited over the whole list, since the other party can say that it lacks anyone.
    if _are_many(~limits.has_runs_left(terms, accounts, cost)):
        raise _refusal(terms, accounts, cost)
    able = limits.can_pay(terms, accounts, cost)
    # A verdict also speaks of the people whom the modeler lacks.
    needed = np.ones_like(able) if cost.kind == "certify" else match.held
    if _are_many(~able[needed]):
        raise _refusal(terms, accounts[needed], cost)
    return able


def _agreed(terms: Terms, match: Match, payers: Payers) -> Payers:
    # A certification need not refuse: it assumes the worst for those whom the modeler leaves out.
    if payers.cost.kind != "certify" and _are_many(~(payers.ours & payers.theirs)[match.held]):
        raise Refusal(
            "budget",
            f"By the other party's count, too many of this job's people in cohort {terms.name} "
            "have too little privacy budget left. Compare `blindfair cohort show` at both "
            "parties, or give a smaller --budget. Nothing was spent.",
        )
    return payers


def _are_many(left_out: Mask) -> bool:
    return int(left_out.sum()) > len(left_out) // _FEW


def _what_most_have(amounts: Amounts) -> int:
    """The largest amount that all but a few have."""
    few = len(amounts) // _FEW
    return int(np.partition(amounts, few)[few]) if len(amounts) else 0


def _refusal(terms: Terms, accounts: Accounts, cost: Cost) -> Refusal:
    def these(people: Mask) -> str:
        return f"In cohort {terms.name}, {people.sum():,} of this job's {len(people):,} people"

    may_run = limits.has_runs_left(terms, accounts, cost)
    if _are_many(~may_run):
        most = cost.most_runs(terms)
        if cost.kind == "certify":
            return Refusal(
                "attempts",
                f"{these(~may_run)} have used all {most} of their certification attempts. "
                "The regulator must load a table of new people.",
            )
        if cost.kind == "audit" and cost.exact:
            return Refusal(
                "exact-audit",
                f"{these(~may_run)} have had their one exact audit. Ask for a noisy audit.",
            )
        jobs = "audits" if cost.kind == "audit" else f"{'exact ' * cost.exact}trainings"
        return Refusal(
            "runs", f"{these(~may_run)} have been in {most:,} {jobs} already. Use new people."
        )

    in_all = left = _what_most_have(limits.budget_left(accounts) * may_run)
    if cost.kind == "train":
        left = _what_most_have(limits.training_left(terms, accounts) * may_run)
    largest = left * 1000 // WHOLE_BUDGET / 1000  # rounded down, so that it can be typed
    cure = f"The largest --budget that would do is {largest:g}." if largest else "Use new people."
    short = f"{these(~limits.can_pay(terms, accounts, cost))} cannot pay the "
    short += f"{cost.amount / WHOLE_BUDGET:.1%} of their privacy budget that it needs"
    if cost.amount <= in_all:
        kept = f"since the terms keep {1 - terms.training_limit:.1%} of that budget for audits"
        return Refusal("reserve", f"{short}, {kept}. Nothing was spent. {cure}")
    if terms.monitoring:
        cure += f" Monitoring keeps {terms.monitoring.budget:.0%} from everyone whom it counts."
    return Refusal("budget", f"{short}. Nothing was spent. {cure}")
