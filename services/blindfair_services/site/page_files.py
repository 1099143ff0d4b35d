"""The page's files: the bundle that client/web builds, and site.json."""

import json
import re
from importlib import resources
from pathlib import Path
from urllib.parse import urlsplit

from pydantic import TypeAdapter, ValidationError

from blindfair import files
from blindfair.documents import languages
from blindfair.documents.page_host import Fingerprints, Phrases, Site
from blindfair.errors import InputError

_TRANSLATIONS = [f"wording.{tag}.json" for tag in languages.SHIPPED if tag != languages.ENGLISH]
MEDIA_TYPES = {
    "index.html": "text/html",
    "page.js": "text/javascript",
    "receipt.html": "text/html",
    "receipt.js": "text/javascript",
    "page.css": "text/css",
    **dict.fromkeys(["site.json", *_TRANSLATIONS], "application/json"),
}
# index.html repeats what a page can say itself, for hosts that send no headers.
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src data:; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'"
)
_CONNECT = b"connect-src 'self'"
# Files that were written for release 0.2.0 translate what is now the signed notice.
_RETIRED = re.compile(
    r"notice\.(noise|exact|host|erasure)|risk\.(training|certification|audit)"
    r"|technical\.(training|audit|both|verdicts|exactVerdicts)"
    r"|receipt\.(heading|text|send|missing)|outcome\..*"  # and the earlier check of a receipt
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
    found |= {name: bundled(name) for name in _TRANSLATIONS}
    return found | {"site.json": site.to_json().encode()}


def receipt_files() -> dict[str, bytes]:
    """Only the regulator serves the receipt's page, which trusts its host to name the modelers."""
    return {name: bundled(name) for name in ("receipt.html", "receipt.js")}


def _read_wording(path: Path) -> Phrases | list[Phrases]:
    content = files.read(path)
    adapter: TypeAdapter[Phrases | list[Phrases]] = TypeAdapter(Phrases | list[Phrases])
    try:
        given = adapter.validate_python(json.loads(content))
    except (ValidationError, ValueError, RecursionError):
        raise InputError(
            f"{path} is not a JSON object of phrases, or a list of them. "
            "Start from `blindfair page wording`."
        ) from None
    if isinstance(given, dict):
        return _checked(given, path)
    wordings = [_checked(phrases, path) for phrases in given]
    if len({one.get("language", languages.ENGLISH) for one in wordings}) < len(wordings):
        raise InputError(f"{path}: give each object a language of its own.")
    return wordings


def _checked(given: Phrases, path: Path) -> Phrases:
    given = {name: phrase for name, phrase in given.items() if not _RETIRED.fullmatch(name)}
    languages.check_phrases(given, json.loads(bundled("wording.json")), path)
    if given.get("direction", "ltr") not in ("ltr", "rtl"):
        raise InputError(f"{path}: the direction is ltr or rtl.")
    if "language" in given:
        try:
            given["language"] = languages.check_tag(given["language"])
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
    return given
