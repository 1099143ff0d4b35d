"""A page as one HTML file, with no script and nothing to fetch."""

import base64
from functools import cache

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from blindfair.cells import printable
from blindfair.documents.signing import Document, SignedDocument
from blindfair.pages.layout import Page


@cache
def environment(*packages: str) -> Environment:
    """Finds templates in these packages too, which may use this one's parts."""
    return Environment(
        loader=ChoiceLoader([PackageLoader(name) for name in (*packages, "blindfair.pages")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )


def render(page: Page, document: Document) -> str:
    html = (
        environment()
        .get_template("page.html")
        .render(
            page=page,
            signed=isinstance(document, SignedDocument) and document.signature is not None,
            file_name=f"{document.format.removeprefix('blindfair')[1:]}.json",
            file=base64.b64encode(document.to_json().encode()).decode(),
        )
    )
    return printable(html) + "\n"
