"""The page on which people answer: its words, and a copy for another host."""

import hashlib
import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from blindfair import files
from blindfair.errors import InputError
from blindfair_services.cli.common import Json, group, show

app = group("")
page = group("Translate the page, or copy it for another host.")
app.add_typer(page, name="page")


@page.command()
def wording(
    notice: Annotated[
        bool, Option("--notice", help="Print the notice's sentences instead, for a translation.")
    ] = False,
) -> None:
    """Print the page's own phrases, as JSON to translate."""
    from blindfair.documents import languages
    from blindfair_services.site import page_files

    if notice:
        sentences = languages.shipped("notice", languages.ENGLISH)
        print(json.dumps(sentences, ensure_ascii=False, indent=2))
    else:
        print(page_files.bundled("wording.json").decode(), end="")


@page.command()
def export(
    folder: Annotated[Path, Argument(help="The folder to write.")],
    roots: Annotated[
        list[Path], Argument(help="regulator.pem and modeler.pem, each from that party itself.")
    ],
    regulator: Annotated[str, Option(help="The regulator's web_url.")],
    wording: Annotated[Path | None, Option(help="Phrases in place of the page's own.")] = None,
    as_json: Json = False,
) -> None:
    """Write the page as static files, for the host that a cohort's terms name.

    The page then opens only cohorts of these two parties.
    """
    from blindfair.crypto import identity
    from blindfair.documents.page_host import Fingerprints
    from blindfair_services.site import page_files

    loaded = [identity.load_root(path) for path in roots]
    if sorted(map(identity.party_of, loaded)) != ["modeler", "regulator"]:
        raise InputError("Give two root certificates: regulator.pem and modeler.pem.")
    pin = Fingerprints(**{identity.party_of(root): identity.fingerprint(root) for root in loaded})
    contents = page_files.page_files(wording, regulator, pin)
    files.check_distinct([folder / name for name in contents], [wording, *roots])
    files.make_folder(folder)
    for name, content in contents.items():
        files.write(folder / name, content)
    digests = {name: hashlib.sha256(content).hexdigest() for name, content in contents.items()}
    show(as_json, digests, *(f"{digest}  {folder / name}" for name, digest in digests.items()))
