"""The notice of terms that release 0.2.0 or 0.1.0 stored, which do not hold their own.

People agreed to these words, so they must never change.
"""

from collections.abc import Sequence

from blindfair.documents.notice import Explanation, Exposure, Fact, Purpose
from blindfair.rules import margin

_USES: dict[Purpose, str] = {
    "training": "Your answers may help to train a model that treats groups more evenly.",
    "certification": "Your answers may help to test whether a model treats groups evenly. A pass "
    "shows that for the people tested, as groups. It does not show that any one decision is right.",
    "audit": "Your answers may be counted in a report on how decisions differ between groups.",
}
_RESULTS: dict[Purpose, str] = {
    "training": "trained models",
    "certification": "test verdicts",
    "audit": "reports",
}
_EXACT_RISKS: dict[Purpose, str] = {
    "training": "Models may be trained without noise, so a modeler that sets out to can learn "
    "the answers of anyone who agrees to training.",
    "certification": "Test verdicts carry no noise, so a party that sets out to can learn one "
    "chosen person's answer from each.",
    "audit": "One audit may be computed without noise, and its counts can reveal a person's "
    "answers, above all in a small group.",
}


def explain(terms: Exposure) -> Explanation:
    purposes = terms.purposes
    exact = [purpose for purpose in purposes if terms.is_exact(purpose)]
    noisy = [purpose for purpose in purposes if purpose not in exact]
    facts = [Fact(topic=purpose, text=_USES[purpose]) for purpose in purposes]
    if noisy:
        results = _and([_RESULTS[purpose] for purpose in noisy]).capitalize()
        text = f"{results} carry random noise that hides any one person's answers."
        facts.append(Fact(topic="privacy", text=text))
    if terms.exact:
        facts.append(Fact(topic="privacy", text="This cohort is EXACT.", warning=True))
    facts += [Fact(topic="privacy", text=_EXACT_RISKS[one], warning=True) for one in exact]
    host = terms.page_host or "the regulator"
    page = f"If you answer in a browser, you also rely on {host}, which provides the page."
    erasure = f"Answers are erased on {terms.expires:%Y-%m-%d}, or when you withdraw."
    facts += [Fact(topic="page", text=page), Fact(topic="erasure", text=erasure)]
    return Explanation(facts=facts, technical=_budgets(terms, noisy))


def _budgets(terms: Exposure, noisy: Sequence[Purpose]) -> list[str]:
    attempts, lines = terms.attempts, []
    if shared := [_RESULTS[purpose] for purpose in noisy if purpose != "certification"]:
        lines.append(
            f"All {_and(shared)} together are differentially private "
            f"(ε = {terms.epsilon:g}, δ = {terms.delta:g})."
        )
    if "certification" in noisy:
        lines.append(
            f"Certification verdicts, {attempts} at most, are differentially private with a "
            f"budget of their own (ε = {attempts * terms.verdict_epsilon:g}, "
            f"δ = {attempts * margin.DELTA:g})."
        )
    elif "certification" in terms.purposes:
        lines.append(f"Up to {attempts} certification verdicts are exact.")
    return lines


def _and(words: Sequence[str]) -> str:
    return f"{', '.join(words[:-1])} and {words[-1]}" if words[1:] else words[0]
