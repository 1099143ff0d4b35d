"""What a page says, whatever it is shown on. Every string here is plain text."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal

from blindfair.pages.charts import Scatter, Strips

Tone = Literal["good", "bad", "unsure", "plain"]
Line = dict[str, str | float | None]  # of a spreadsheet
UNDEFINED = "undefined"


def percent(proportion: float | None) -> str:
    return UNDEFINED if proportion is None else f"{proportion:.1%}"


def day(moment: datetime) -> str:
    """In UTC, as "4 January 2027"."""
    moment = moment.astimezone(UTC)
    return f"{moment.day} {moment:%B %Y}"


def counted(number: int, one: str, many: str) -> str:
    return f"{number:,} {one if number == 1 else many}"


@dataclass(frozen=True)
class Cell:
    text: str
    detail: str = ""  # in small type under the text
    tone: Tone = "plain"
    link: str = ""  # on a web page, where the text leads


@dataclass(frozen=True)
class Table:
    """The first column names the row."""

    caption: str
    columns: list[Cell]
    rows: list[list[Cell]]
    figures: bool = True  # whether the other columns are numbers
    technical: bool = False  # a long page leaves it out in print


@dataclass(frozen=True)
class Section:
    title: str
    text: str
    table: Table
    chart: Strips | Scatter | None = None
    details: list[Table] = field(default_factory=list)
    print_chart: bool = True  # otherwise only a screen shows it


@dataclass(frozen=True)
class Page:
    kind: str
    title: str
    tone: Tone
    headline: str
    summary: str
    facts: dict[str, str]
    sections: list[Section]
    notes: list[str]
    glossary: dict[str, str]
    identifiers: dict[str, str] = field(default_factory=dict)
    points: list[str] = field(default_factory=list)  # a list that goes on from the summary
    lead: Table | None = None  # straight after those
    statements: dict[str, str] = field(default_factory=dict)  # facts that take a sentence or more
    signer: str = "regulator"  # what the page calls the party that signed the document
