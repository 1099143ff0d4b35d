"""What a pass shows, in the words that a certificate is signed with."""

from blindfair.documents.terms import Terms
from blindfair.rules import margin


def summary(terms: Terms, people: int, missing: int, absent: int) -> str:
    policy = terms.policy
    names = ", and by ".join(one.name for one in terms.groupings(policy.groupings))
    sentences = [
        f"This model passed a test by {names}, in which {people:,} people of cohort {terms.name} "
        "took part. Those who did not disclose an attribute are in that count and in none of its "
        "groups. The test does not reveal how many did disclose."
    ]
    sentences += [rule.sentence for rule in policy.rules]
    if not policy.rule and policy.covariance is None:
        sentences.append("Overall rates of favourable decisions were not compared.")
    sentences.append(_small_groups(terms, missing))
    sentences.append("The verdict is exact." if terms.exact_verdicts else _noise(terms))
    if missing:
        sentences.append(
            f"The modeler lacked the shares of {missing:,} more people, and the test assumed the "
            "worst for them."
        )
    if absent:
        sentences.append(f"Another {absent:,} people in the regulator's table did not take part.")
    sentences.append(
        "The test speaks of people like these, whom the table's schema describes. It says nothing "
        "about other attributes, or about values and combinations that the table lacks. Only an "
        "audit of live decisions shows how the model is used."
    )
    return " ".join(sentences)


def _small_groups(terms: Terms, missing: int) -> str:
    about = "" if terms.exact_verdicts else "about "
    counting = ", counting the missing ones," if missing else ""
    size = f"{about}{terms.policy.min_group:,}"
    sentence = f"Groups of fewer than {size} people{counting} were not compared."
    if terms.policy.needs_labels:
        return f"{sentence} For a rule on labels, only people with that label count."
    return sentence


def _noise(terms: Terms) -> str:
    near, clear = margin.pass_chance(-1), margin.pass_chance(-margin.CLEAR_MISS)
    return (
        "The verdict carries noise that hides each person's answers. So a pass shows that the "
        "model met these rules, or missed them by a few people. One that misses by a single person "
        f"passes {near:.0%} of attempts, and one that misses by {margin.CLEAR_MISS} people in each "
        f"group of {terms.policy.min_group + margin.CLEAR_MISS:,} or more passes {clear:.2%}. "
        f"The cohort limits attempts to {terms.max_attempts:,}."
    )
