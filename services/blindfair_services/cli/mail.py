"""The part of `invite` that reads a letter and says what became of the mail."""

from collections.abc import Iterator
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

import blindfair as bf
from blindfair import cells, files
from blindfair.errors import InputError
from blindfair_services.cli.common import say

if TYPE_CHECKING:
    from blindfair import Letter
    from blindfair.operators.mailing import Mailed


def read_letter(
    sender: str, message: Path | None, translated: dict[str, Path], deadline: date | None
) -> "Letter":
    own = dict(zip(("subject", "text"), _read_message(message), strict=True)) if message else {}
    translations = {language: _read_message(path) for language, path in translated.items()}
    return bf.Letter(sender=sender, deadline=deadline, translations=translations, **own)


def _read_message(path: Path) -> tuple[str, str]:
    try:
        heading, *body = files.read(path).decode("utf-8-sig").splitlines() or [""]
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    return heading.removeprefix("Subject:").strip(), "\n".join(body).strip("\n")


def announce_wait(seconds: float, reply: str) -> None:
    say(f"The mail server said {reply}. Trying again in {seconds:.0f} s.", err=True)


def report(mailed: "Mailed", to_one: bool) -> Iterator[str]:
    yield f"Sent {mailed.sent:,} links. {mailed.sent_before:,} had been sent before."
    if to_one and mailed.sent_before:
        yield "If it was lost, run this with --again."
    if mailed.replaced:
        yield (
            f"{mailed.replaced:,} had gone to another address before. Those links have ended, and "
            "new ones take their place."
        )
    if mailed.answered:
        yield f"{mailed.answered:,} people have answered or withdrawn, and need no reminder."
    if mailed.no_first_letter:
        yield (
            f"{mailed.no_first_letter:,} people have had no letter at their address. Run this "
            "without --reminder to send it."
        )
    if mailed.no_address:
        yield f"{mailed.no_address:,} people have no address."
    if mailed.untranslated:
        yield (
            f"The letter does not come in {cells.listed(mailed.untranslated)}, so those people get "
            "it untranslated. --translation adds a language."
        )
    if mailed.refused:
        yield (
            f"The mail server refused {len(mailed.refused):,}: {cells.listed(mailed.refused)}. "
            "Check their addresses, and run this again."
        )
    if mailed.put_off:
        yield (
            f"The mail server kept putting off {len(mailed.put_off):,}: "
            f"{cells.listed(mailed.put_off)}. Run this again later."
        )
    for reply in mailed.replies:
        yield f"It said {reply}."
    if mailed.unsure:
        yield (
            f"An earlier run broke off while sending to {cells.listed(mailed.unsure)}. If the mail "
            "server's log lacks them, run this again with --resend-unsure."
        )
