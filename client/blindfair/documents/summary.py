"""What a pass shows, in the words that a certificate is signed with."""

from pydantic import Field

from blindfair.documents.terms import Terms
from blindfair.record import Record
from blindfair.rules import Policy, margin


class LabelCounts(Record):
    """Whose outcomes a rule on labels could see. The first two add up to the rows tested."""

    labelled: int = Field(ge=0)
    blank: int = Field(ge=0)
    without_row: int = Field(ge=0, description="people who took part and are not in the table")


def summary(
    terms: Terms, people: int, missing: int, absent: int, labels: LabelCounts | None
) -> str:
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
    if labels:
        sentences += _labels(policy, labels)
    sentences.append(_small_groups(terms, missing))
    sentences.append("The verdict is exact." if terms.exact_verdicts else _noise(terms))
    if missing:
        sentences.append(
            f"The modeler lacked the shares of {missing:,} more people, and the test assumed the "
            "worst for them."
        )
    if absent:
        sentences.append(f"Another {absent:,} people in the regulator's table did not take part.")
    if terms.hand_off:
        sentences.append(
            "The modeler handed out the links, so it could choose who was asked, or answer in "
            "their place."
        )
    sentences.append(
        "The test speaks of people like these, whom the table's schema describes. It says nothing "
        "about other attributes, or about values and combinations that the table lacks. The "
        "modeler may have known these rows, and a model can be made to pass on known rows and yet "
        "be unfair to the next applicants. So a pass is only a licence to begin. Only the live "
        "decisions on people who answer later can confirm it."
    )
    if all(one.is_system for one in terms.monitored):
        sentences.append("This cohort does not monitor those decisions.")
    return " ".join(sentences)


def _small_groups(terms: Terms, missing: int) -> str:
    about = "" if terms.exact_verdicts else "about "
    counting = ", counting the missing ones," if missing else ""
    size = f"{about}{terms.policy.min_group:,}"
    sentence = f"Groups of fewer than {size} people{counting} were not compared."
    if terms.policy.needs_labels:
        return f"{sentence} For a rule on labels, only people with that label or none count."
    return sentence


def _labels(policy: Policy, counts: LabelCounts) -> list[str]:
    rows = counts.labelled + counts.blank
    sentences = [f"Of the {rows:,} rows tested, {counts.labelled:,} had a label."]
    if counts.blank:
        sentences.append(f"The test assumed the worst for the other {counts.blank:,}.")
    if policy.min_refused:
        sentences.append(
            f"The model refused at least {policy.min_refused:g}% of the rows with a label."
        )
    else:
        sentences.append("The test did not check that the table holds any refused people.")
    if counts.without_row:
        sentences.append(
            f"The table has no row for {counts.without_row:,} people who answered. If they were "
            "left out because they had been refused, the true rates may differ by more."
        )
    return sentences


def _noise(terms: Terms) -> str:
    return (
        "The verdict carries noise to protect people's answers. So a pass shows that the model met "
        "these rules, or missed them by a few people. "
        + margin.describe_misses(terms.policy.min_group, terms.max_attempts)
    )
