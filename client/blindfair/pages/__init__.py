"""Audit reports, certificates, frontiers and receipts, for a terminal, a spreadsheet or the web.

Showing a document does not verify it. Check its signature first.
"""

from rich.console import RenderableType

from blindfair import files
from blindfair.audit import AuditReport
from blindfair.documents.certificate import Certificate
from blindfair.documents.frontier import Frontier
from blindfair.pages import (
    audit,
    audit_amounts,
    audit_records,
    certificate,
    console,
    frontier,
    receipt,
    spreadsheet,
    web,
)
from blindfair.pages.layout import Page
from blindfair.receipt import Receipt

__all__ = ["SUFFIXES", "Showable", "publish", "terminal", "to_csv", "to_html"]

Showable = AuditReport | Certificate | Frontier | Receipt
SUFFIXES = (".json", ".csv", ".html")


def terminal(document: Showable, *, brief: bool = False) -> RenderableType:
    """Lay out a document for a terminal.

    Args:
        document: An audit report, a certificate, a frontier or a receipt.
        brief: Whether to keep only the finding, the main tables and the notes.

    Returns:
        What to print with Rich.
    """
    return console.render(_page(document), brief)


def to_csv(document: Showable) -> str:
    """Lay out a document for a spreadsheet.

    Args:
        document: An audit report, a certificate, a frontier or a receipt.

    Returns:
        The text of a CSV file.
    """
    if isinstance(document, AuditReport):
        lines = audit_amounts.records if document.basis == "amounts" else audit_records.records
        return spreadsheet.render(lines(document))
    if isinstance(document, Certificate):
        return spreadsheet.render(certificate.records(document))
    if isinstance(document, Receipt):
        return spreadsheet.render(receipt.records(document))
    return spreadsheet.render(frontier.records(document))


def to_html(document: Showable) -> str:
    """Lay out a document as a printable page.

    Args:
        document: An audit report, a certificate, a frontier or a receipt.

    Returns:
        The text of an HTML file that fetches nothing.
    """
    return web.render(_page(document), document)


def publish(document: Showable, stem: files.PathLike) -> None:
    """Write <stem>.json, <stem>.csv and <stem>.html."""
    forms = (document.to_json(), to_csv(document), to_html(document))
    for suffix, content in zip(SUFFIXES, forms, strict=True):
        files.write(f"{stem}{suffix}", content, private=isinstance(document, Receipt))


def _page(document: Showable) -> Page:
    if isinstance(document, AuditReport):
        return audit_amounts.page(document) if document.basis == "amounts" else audit.page(document)
    if isinstance(document, Certificate):
        return certificate.page(document)
    if isinstance(document, Receipt):
        return receipt.page(document)
    return frontier.page(document)
