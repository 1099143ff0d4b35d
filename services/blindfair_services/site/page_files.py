"""The page's files: the bundle that client/web builds, and site.json."""

import json
import re
from importlib import resources
from pathlib import Path
from urllib.parse import urlsplit

from pydantic import TypeAdapter, ValidationError

from blindfair import cells, files
from blindfair.documents.page_host import Fingerprints, Site
from blindfair.errors import InputError

MEDIA_TYPES = {
    "index.html": "text/html",
    "page.js": "text/javascript",
    "page.css": "text/css",
    "site.json": "application/json",
}
# index.html repeats what a page can say itself, for hosts that send no headers.
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src data:; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'"
)
_CONNECT = b"connect-src 'self'"
_PLACEHOLDER = re.compile(r"\{\w+\}")
# Files that were written for release 0.2.0 translate what is now the signed notice.
_RETIRED = re.compile(
    r"notice\.(noise|exact|host|erasure)|risk\.(training|certification|audit)"
    r"|technical\.(training|audit|both|verdicts|exactVerdicts)"
)


def bundled(name: str) -> bytes:
    return (resources.files("blindfair_services.site") / "bundle" / name).read_bytes()


def page_files(
    wording: Path | None, regulator: str | None = None, pin: Fingerprints | None = None
) -> dict[str, bytes]:
    """A page that is served from elsewhere needs the regulator's URL and both fingerprints."""
    site = Site(regulator=regulator, pin=pin, wording=_read_wording(wording) if wording else {})
    found = {name: bundled(name) for name in ("index.html", "page.js", "page.css")}
    if site.regulator:
        origin = urlsplit(site.regulator)._replace(path="").geturl()
        found["index.html"] = found["index.html"].replace(
            _CONNECT, b"%s %s" % (_CONNECT, origin.encode())
        )
    return found | {"site.json": site.to_json().encode()}


def _read_wording(path: Path) -> dict[str, str]:
    """A phrase that is misspelt, or that drops a name or a date, would misinform in silence."""
    own: dict[str, str] = json.loads(bundled("wording.json"))
    content = files.read(path)
    try:
        given = TypeAdapter(dict[str, str]).validate_python(json.loads(content))
    except (ValidationError, ValueError, RecursionError):
        raise InputError(
            f"{path} is not a JSON object of phrases. Start from `blindfair page wording`."
        ) from None
    given = {name: phrase for name, phrase in given.items() if not _RETIRED.fullmatch(name)}
    if unknown := sorted(given.keys() - own.keys()):
        raise InputError(
            f"{path} has phrases that the page lacks: {cells.listed(unknown)}. "
            "Compare it with `blindfair page wording`."
        )
    for name, phrase in given.items():
        needed = set(_PLACEHOLDER.findall(own[name]))
        if not phrase.strip() or set(_PLACEHOLDER.findall(phrase)) != needed:
            braces = " and ".join(sorted(needed)) or "nothing"
            raise InputError(f"{path}: the phrase {name!r} needs text, with {braces} in braces.")
    if given.get("direction", "ltr") not in ("ltr", "rtl"):
        raise InputError(f"{path}: the direction is ltr or rtl.")
    if not re.fullmatch(r"[A-Za-z]{2,3}(-[A-Za-z0-9]{2,8})*", given.get("language", "en")):
        raise InputError(f"{path}: the language is a tag such as es or pt-BR.")
    return given
