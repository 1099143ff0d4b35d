"""A page for the terminal. Rich is handed only `Text`, so nothing is read as markup."""

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table as RichTable
from rich.text import Text

from blindfair.cells import printable
from blindfair.pages.layout import Cell, Page, Table, Tone

STYLES: dict[Tone, str] = {"good": "green", "bad": "red", "unsure": "yellow", "plain": ""}


def render(page: Page, brief: bool) -> RenderableType:
    parts: list[RenderableType] = [
        _text(f"{page.kind}: {page.title}", "bold"),
        _text(f"{page.headline}.", f"bold {STYLES[page.tone]}"),
        _text(page.summary),
    ]
    if page.points:
        points = RichTable.grid(padding=(0, 1))
        points.add_column()
        points.add_column(overflow="fold")
        for point in page.points:
            points.add_row(Text("-"), _text(point))
        parts.append(points)
    if page.lead:
        parts += [Text(), _text(page.lead.caption, "bold"), _table(page.lead)]
    if not brief:
        facts = RichTable.grid(padding=(0, 2))
        facts.add_column(style="dim")
        facts.add_column(overflow="fold")
        for name, value in (page.facts | page.statements | page.identifiers).items():
            facts.add_row(_text(name), _text(value))
        parts += [Text(), facts]
    for section in page.sections:
        parts += [Text(), _text(section.title, "bold"), _text(section.text), _table(section.table)]
        for table in [] if brief else section.details:
            parts += [Text(), _text(table.caption, "italic"), _table(table)]
    return Group(*parts, Text(), *(_text(note, "dim") for note in page.notes))


def _text(text: str, style: str = "") -> Text:
    return Text(printable(text), style)


def _cell(cell: Cell, gap: str) -> Text:
    detail = _text(f"{gap}({cell.detail})" if cell.detail else "", "dim")
    return Text.assemble(_text(cell.text, STYLES[cell.tone]), detail)


def _table(table: Table) -> RichTable:
    grid = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for place, column in enumerate(table.columns):
        figure = table.figures and place > 0
        grid.add_column(
            _cell(column, "\n"),
            justify="right" if figure else "left",
            overflow="fold",
            no_wrap=figure,
        )
    for row in table.rows:
        grid.add_row(*(_cell(cell, " ") for cell in row))
    return grid
