"""What a cohort's terms imply for a person, in the words that new terms are signed with.

The words are in sentences/. Clients put the parties' names in place of {regulator} and {modeler}.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from blindfair import cells
from blindfair.documents import languages
from blindfair.documents.languages import ENGLISH, SHIPPED
from blindfair.documents.notice import Explanation, Exposure, Fact
from blindfair.documents.questions import Translation
from blindfair.errors import InputError
from blindfair.rules import margin

Say = Callable[..., str]  # from a sentence's name and the values of its placeholders
_BUDGETED = ("training", "audit")


def explain(
    terms: Exposure, language: str, translations: Sequence[Translation]
) -> dict[str, Explanation]:
    """The notice's facts in each language that has sentences. `language` is the terms' own."""
    sentences = {tag: languages.shipped("notice", tag) for tag in SHIPPED}
    for translation in translations:
        if translation.sentences:
            _check_sentences(translation)
            sentences[translation.language] = translation.sentences
    bases = {language: terms.lawful_basis} | {
        one.language: one.lawful_basis or terms.lawful_basis for one in translations
    }
    return {
        tag: _explain(
            replace(terms, lawful_basis=bases[languages.closest(tag, bases) or language]), tag, own
        )
        for tag, own in sentences.items()
    }


def _check_sentences(translation: Translation) -> None:
    english, where = languages.shipped("notice", ENGLISH), f"The {translation.language} translation"
    if languages.closest(translation.language, (ENGLISH,)):
        raise InputError("The notice's English sentences cannot be reworded. Leave them out.")
    languages.check_phrases(translation.sentences, english, where)
    if lacking := [name for name in english if name not in translation.sentences]:
        raise InputError(f"{where} lacks the sentences {cells.listed(lacking)}. Give all or none.")


def _explain(terms: Exposure, language: str, sentences: Mapping[str, str]) -> Explanation:
    """It mentions only the cohort's own purposes."""

    def say(name: str, /, **values: object) -> str:
        return languages.fill(sentences[name], values)

    privacy, basis, contact = _privacy(terms, say), terms.lawful_basis, terms.contact
    unseen = "unseen.exact" if any(fact.warning for fact in privacy) else "unseen"
    facts = [
        Fact(topic="choice", text=say("voluntary"), brief=True),
        Fact(topic="privacy", text=say(unseen), brief=True),
        *(Fact(topic=purpose, text=say(f"use.{purpose}")) for purpose in terms.purposes),
    ]
    if terms.monitoring_budget:
        facts.append(Fact(topic="audit", text=say("monitored")))
    facts += [Fact(topic="records", text=say(name)) for name in ("halves", "holds")]
    if "certification" in terms.purposes:
        facts.append(Fact(topic="records", text=say("holds.table")))
    facts += [
        *privacy,
        Fact(topic="page", text=say("page", host=terms.page_host or "{regulator}")),
        *([Fact(topic="hand-off", text=say("handOff"))] if terms.hand_off else []),
        Fact(topic="erasure", text=_erasure(terms, say)),
        Fact(topic="erasure", text=say("backups")),
        Fact(topic="basis", text=say("basis" if basis else "basis.consent", basis=basis)),
        Fact(topic="contact", text=say("contact" if contact else "contact.none", contact=contact)),
    ]
    if language != ENGLISH:
        facts.append(Fact(topic="translation", text=say("translated")))
    return Explanation(facts=facts, technical=_budgets(terms, say))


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


def _erasure(terms: Exposure, say: Say) -> str:
    end, days = f"{terms.expires:%Y-%m-%d}", terms.retention_days
    if days is None:
        return say("erasure", end=end)
    return say("erasure.days" if days > 1 else "erasure.day", days=days, end=end)


def _privacy(terms: Exposure, say: Say) -> list[Fact]:
    times = best_guess(terms)
    guess = say("guess" if times < 100 else "guess.always", times=times)
    if any(map(terms.is_exact, terms.purposes)):
        warnings = [say("exact")]
    elif terms.has_large_budget:
        warnings = [say("nearlyExact"), guess]
    else:
        return [Fact(topic="privacy", text=text) for text in (say("noise"), guess)]
    warnings += [say(f"risk.{purpose}") for purpose in terms.purposes]
    return [Fact(topic="privacy", text=text, warning=True) for text in warnings]


def _budgets(terms: Exposure, say: Say) -> list[str]:
    attempts = terms.attempts
    results = [purpose for purpose in terms.purposes if purpose in _BUDGETED]
    lines, deltas = [], []

    def state(name: str, epsilon: float, delta: str) -> None:
        lines.append(say(f"budget.{name}", attempts=attempts, epsilon=f"{epsilon:g}", delta=delta))

    if results and not terms.exact:
        deltas.append(terms.delta)
        state("both" if results[1:] else results[0], terms.epsilon, f"{terms.delta:g}")
    if "certification" in terms.purposes and terms.exact_verdicts:
        lines.append(say("budget.exactVerdicts", attempts=attempts))
    elif "certification" in terms.purposes:
        deltas.append(attempts * margin.DELTA)
        state("verdicts", attempts * terms.verdict_epsilon, f"{deltas[-1]:g}")
    if len(deltas) > 1:
        state("total", terms.total_epsilon, f"{sum(deltas):.8g}")
    if terms.monitoring_budget:
        lines.append(say("budget.monitored", percent=f"{100 * terms.monitoring_budget:g}"))
    return lines
