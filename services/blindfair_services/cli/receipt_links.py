"""The links that go with receipts, for the modeler's letters."""

import codecs
import csv
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO
from urllib.parse import urlsplit

from blindfair import files

_NO_PAGE = (
    "The regulator serves no page, or has never been reached, so receipts have no link. "
    "Ask its operator to set web_url."
)
NEGATIVE_ID = re.compile(r"-[1-9][0-9]{0,199}")


def _id_cell(id: str) -> str:
    """For programs to join on, so -5 stays -5. No other id can run as a formula."""
    from blindfair.pages.spreadsheet import inert

    return id if NEGATIVE_ID.fullmatch(id) else inert(id)


def links_file(receipts: Path) -> Path:
    return receipts.with_name(f"{receipts.stem}-links.csv")


def link_lines(link: str | None) -> list[str]:
    """One receipt's link, for a terminal."""
    from blindfair.receipt.link import holds_receipt

    given = ["The link for this person's letter:", link] if link else []
    return [*_warnings(link, not holds_receipt(link or "")), *given]


def _warnings(link: str | None, too_long: int) -> list[str]:
    """What to know before any of these links goes into a letter."""
    from blindfair.documents.page_host import is_loopback

    if link is None:
        return [_NO_PAGE]
    lines = []
    if is_loopback(urlsplit(link).hostname or ""):
        lines.append("Links open only on the regulator's own machine, until it sets web_url.")
    if too_long:
        lines.append(
            f"Receipts that are too long for a link: {too_long:,}. Attach each one's file to its "
            "letter. Its link opens the page that takes the file."
        )
    return lines


class LinkTable:
    """A CSV file for a mail merge, with a row for each receipt, in the same order."""

    def __init__(self, file: BinaryIO) -> None:
        self._rows = csv.writer(codecs.getwriter("utf-8")(file), lineterminator="\n")
        self._rows.writerow(["id", "decision", "link", "attach_receipt"])
        self._last: str | None = None
        self._too_long = 0

    def add(self, subject: str, favourable: bool, link: str | None) -> None:
        from blindfair.receipt.link import holds_receipt

        attach = not (link and holds_receipt(link))
        self._last, self._too_long = link, self._too_long + attach
        self._rows.writerow([_id_cell(subject), int(favourable), link, int(attach)])

    @property
    def warnings(self) -> list[str]:
        return _warnings(self._last, self._too_long)


@contextmanager
def link_table(receipts: Path) -> Iterator[LinkTable]:
    """Writes the table beside the file of receipts."""
    with files.writing(links_file(receipts), private=True) as file:
        yield LinkTable(file)
