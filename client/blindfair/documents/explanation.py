"""What a cohort's terms imply for a person, in the words that new terms are signed with."""

import math

from blindfair.documents.notice import Explanation, Exposure, Fact, Purpose
from blindfair.rules import margin

_USES: dict[Purpose, str] = {
    "training": "Your answers may help to train a model that treats groups more evenly.",
    "certification": "Your answers may help to test whether a model treats groups evenly. A pass "
    "shows that for the people tested, as groups. It does not show that any one decision is right.",
    "audit": "Your answers may be counted in a report on how decisions differ between groups.",
}
_MONITORED = (
    "The regulator makes such reports every month, and publishes them. To check a report, it may "
    "ask which decision was counted for you. That does not show it your answers."
)
_HAND_OFF = (
    "The modeler hands out links to these questions, so it chooses who is asked. It could answer "
    "before you do, but it cannot read, change or withdraw answers that you send."
)
_RISKS: dict[Purpose, str] = {
    "training": "If the modeler sets out to, it may learn the answers of anyone who agrees to "
    "training.",
    "certification": "If either organisation sets out to, it may learn a chosen person's answers "
    "from the tests.",
    "audit": "The counts in a report may give away your answers, above all in a small group.",
}
_BUDGETED: dict[Purpose, str] = {"training": "trained models", "audit": "reports"}


def explain(terms: Exposure) -> Explanation:
    """The notice's facts for these terms. It mentions only the cohort's own purposes."""
    host = terms.page_host
    page = f"If you answer in a browser, you also rely on {host}, which provides the page."
    facts = [
        *(Fact(topic=purpose, text=_USES[purpose]) for purpose in terms.purposes),
        *([Fact(topic="audit", text=_MONITORED)] if terms.monitoring_budget else []),
        *_privacy(terms),
        Fact(topic="page", text=page),
        *([Fact(topic="hand-off", text=_HAND_OFF)] if terms.hand_off else []),
        Fact(topic="erasure", text=_erasure(terms)),
    ]
    return Explanation(facts=facts, technical=_budgets(terms))


def best_guess(terms: Exposure) -> int:
    """How often in 100, at most, someone with all noisy results picks the right one of two answers.

    Kullback-Leibler divergences add up over results: ρ for trainings and audits, and ε·tanh(ε/2)
    for each verdict. To be right with chance p, the sum must reach (2p − 1)·ln(p / (1 − p)).
    """
    divergence = 0.0
    if set(terms.purposes) & set(_BUDGETED):
        divergence += terms.rho
    if "certification" in terms.purposes:
        each = terms.verdict_epsilon
        divergence += terms.attempts * each * math.tanh(each / 2)
    enough = (n for n in range(51, 100) if (n / 50 - 1) * math.log(n / (100 - n)) > divergence)
    return next(enough, 100)


def _erasure(terms: Exposure) -> str:
    end, days = f"{terms.expires:%Y-%m-%d}", terms.retention_days
    if days is None:
        return f"Your answers are erased on {end}, or sooner if you withdraw."
    return (
        f"Your answers are erased {days:,} day{'s' * (days > 1)} after you last gave them, or "
        f"sooner if you withdraw. A record that you took part is kept until {end}, when "
        "everything is erased."
    )


def _privacy(terms: Exposure) -> list[Fact]:
    if any(map(terms.is_exact, terms.purposes)):
        warnings = ["Results may be EXACT, with no noise to hide your answers."]
    elif terms.has_large_budget:
        warnings = [
            "Treat the results as EXACT. They carry too little noise in all to hide your answers.",
            _guess(terms),
        ]
    else:
        noise = "Results carry random noise, which limits what they show about you."
        return [Fact(topic="privacy", text=text) for text in (noise, _guess(terms))]
    warnings += [_RISKS[purpose] for purpose in terms.purposes]
    return [Fact(topic="privacy", text=text, warning=True) for text in warnings]


def _guess(terms: Exposure) -> str:
    best = best_guess(terms)
    often = f"up to {best} times in 100" if best < 100 else "nearly every time"
    return (
        "Suppose that someone knows everyone else's answers, and must choose between two equally "
        "likely answers for you. Without the results, they would guess right 50 times in 100. "
        f"With all of the results, they could guess right {often}."
    )


def _budgets(terms: Exposure) -> list[str]:
    attempts = terms.attempts
    results = [_BUDGETED[purpose] for purpose in terms.purposes if purpose in _BUDGETED]
    lines, deltas = [], []
    if results and not terms.exact:
        deltas.append(terms.delta)
        lines.append(
            f"All {' and '.join(results)} together are differentially private "
            f"(ε = {terms.epsilon:g}, δ = {terms.delta:g})."
        )
    if "certification" in terms.purposes and terms.exact_verdicts:
        lines.append(f"Up to {attempts} certification verdicts that include you are exact.")
    elif "certification" in terms.purposes:
        deltas.append(attempts * margin.DELTA)
        lines.append(
            f"Certification verdicts, of which {attempts} at most include you, are differentially "
            f"private with a budget of their own "
            f"(ε = {attempts * terms.verdict_epsilon:g}, δ = {deltas[-1]:g})."
        )
    if len(deltas) > 1:
        lines.append(f"The total is ε = {terms.total_epsilon:g}, δ = {sum(deltas):.8g}.")
    if terms.monitoring_budget:
        lines.append(
            f"The monthly reports always carry noise. If they count you, they use at most "
            f"{100 * terms.monitoring_budget:g}% of your budget for reports."
        )
    return lines
