"""Refusing whatever a table and a receipt would read differently. Needs no numpy.

Certification reads a table, where `True`, `$5` and `1,200` are numbers. A model that gave one of
these spellings a weight of its own would never have that weight tested, and could then decide by
it. Certificates of earlier releases may hold such a model. Their receipts still verify.
"""

from collections.abc import Mapping, Sequence

from blindfair import cells, numerals
from blindfair.encoding.columns import Column, Numeric, spells_a_number
from blindfair.encoding.schema import Schema
from blindfair.errors import InputError


def check_codes(name: str, codes: Sequence[float | str]) -> None:
    """Raise if one of column `name`'s codes is a text that a table reads as a number."""
    for code in filter(spells_a_number, codes):
        shown = next((word for word, key in cells.TRUTH.items() if key == code), code)
        raise InputError(
            f"The code {shown!a} of column {name!r} has two readings: a table reads it as a "
            "number, and a receipt as text. Give the code as a plain number, with 1 for true and "
            "0 for false, and certify the model again if it has a certificate."
        )


def check_columns(columns: Sequence[Column]) -> None:
    """Raise unless a model with these columns may be certified, and may decide."""
    for column in columns:
        if isinstance(column, Numeric):
            check_codes(column.name, column.codes)


def check_rows(
    columns: Sequence[Column], schema: Schema | None, rows: Sequence[Mapping[str, str]]
) -> None:
    """Raise for a category such as 1,200 where the model knows 1200, or the reverse.

    Reading a file turns the one into the other, so they are one cell. `schema` is the
    certificate's, and `rows` come from `Encoding.select`.
    """
    for column in columns:
        if isinstance(column, Numeric):
            continue
        profile = schema.find(column.name) if schema else None
        tested = profile.common if profile else {}
        texts = {row[column.name] for row in rows}.difference(tested)
        if not (figures := [text for text in texts if numerals.is_numeral(cells.key(text))]):
            continue
        known = {cells.key(text): text for text in (*column.listed, *tested)}
        with_commas = [text for text in known.values() if "," in text]
        respelled = {
            cells.key(one): text for text in with_commas for one in numerals.in_a_file(text)
        }
        for text in figures:
            key = cells.key(text)
            if profile and key in profile.by_key:
                continue
            twins = [plain for plain in numerals.in_a_file(text) if cells.key(plain) in known]
            twins += [respelled[key]] if key in respelled else []
            if any(column.encode(twin) != column.encode(text) for twin in twins):
                raise InputError(
                    f"Feature {column.name!r} has two readings: the model has this category with "
                    "other commas or points. Spell it as the certificate does."
                )
