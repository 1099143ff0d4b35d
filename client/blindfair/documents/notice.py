"""What people are told before they answer: the regulator's text, then what the terms imply."""

from typing import Literal

from blindfair.record import Record

Topic = Literal["training", "certification", "audit", "privacy", "page", "erasure"]


class Fact(Record):
    topic: Topic
    text: str  # whole sentences, with no technical term
    warning: bool = False  # whether it tells of a way in which an answer can be learnt


class Explanation(Record):
    """What the terms imply for a person."""

    facts: tuple[Fact, ...]
    technical: tuple[str, ...]  # for the reader who asks for more


class Notice(Explanation):
    text: str  # the regulator's own words, which come first

    def __str__(self) -> str:
        parts = [self.text, "\n".join(fact.text for fact in self.facts), "\n".join(self.technical)]
        return "\n\n".join(part for part in parts if part)
