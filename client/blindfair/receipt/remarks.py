"""Where a person's features are not read as they stand, or lie outside what was tested."""

import math
import re
from collections.abc import Mapping, Sequence

from blindfair import cells
from blindfair.documents.certificate import Certificate
from blindfair.encoding import BinColumn, Column, NumberColumn

MAX_REMARK = 12 * cells.MAX_CELL  # it may spell out each character of a cell as an escape
_PLAIN_AMOUNT = re.compile(
    r"-?[0-9]{1,30}(?:\.[0-9]+)?"
)  # `float` reads these as `cells.number` does
_PLAIN_WORDS = re.compile("[!-~][ -~]*")  # printable ASCII, and no blank


def remarks_on(certificate: Certificate, features: Mapping[str, str]) -> dict[str, str]:
    """`features` come from `encoding.select`."""
    return remarks_on_all(certificate, [features])[0]


def remarks_on_all(
    certificate: Certificate, rows: Sequence[Mapping[str, str]]
) -> list[dict[str, str]]:
    """A column at a time, so that each different value is looked at once."""
    remarks: list[dict[str, str]] = [{} for _ in rows]
    for column in certificate.encoding.columns:
        name = column.name
        doubtful = _doubtful(certificate, column, {row[name] for row in rows})
        if said := {
            text: words for text in doubtful if (words := _remark(certificate, column, text))
        }:
            for row, own in zip(rows, remarks, strict=True):
                if row[name] in said:
                    own[name] = said[row[name]]
    return remarks


def outside_schema(certificate: Certificate, features: Mapping[str, str]) -> dict[str, str]:
    """Remarks on values outside the certificate's schema, or none if it has no schema."""
    return certificate.table_schema.remarks(features) if certificate.table_schema else {}


def _remark(certificate: Certificate, column: Column, text: str) -> str:
    outside = outside_schema(certificate, {column.name: text})
    return "; ".join(filter(None, [column.remark(text), *outside.values()]))


def _doubtful(certificate: Certificate, column: Column, texts: set[str]) -> set[str]:
    """The texts that may need a remark: all but common categories, and plain amounts in range."""
    if not isinstance(column, NumberColumn | BinColumn):
        tested = certificate.table_schema and certificate.table_schema.find(column.name)
        usual = texts.intersection(tested.common if tested else (), column.listed)
        return texts.difference(text for text in usual if _PLAIN_WORDS.fullmatch(text))
    low, high = (column.low, column.high) if column.kind == "number" else (-math.inf, math.inf)
    if certificate.table_schema:
        profile = certificate.table_schema.find(column.name)
        if not profile or profile.kind != "number" or not profile.quantiles:
            return texts
        low, high = max(low, profile.quantiles[0]), min(high, profile.quantiles[-1])
    codes = column.codes
    return texts.difference(
        text
        for text in filter(_PLAIN_AMOUNT.fullmatch, texts)
        if low <= (value := float(text)) <= high and value not in codes
    )
