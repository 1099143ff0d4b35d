"""The lender's own words for each feature, which a certificate fixes and receipts carry."""

from collections.abc import Sequence
from functools import cached_property
from typing import Self

from pydantic import Field, field_validator, model_validator

from blindfair import cells
from blindfair.encoding import MAX_TERMS, Encoding
from blindfair.errors import InputError
from blindfair.record import Name, Record
from blindfair.table_source import TableSource

COLUMNS = ("feature", "label", "code", "sentence")


class Reason(Record):
    """What a person is told when this feature counts against them."""

    feature: Name
    label: str = Field(min_length=1, max_length=100)
    code: str = Field(min_length=1, max_length=40)
    sentence: str = Field(min_length=1, max_length=500)

    @field_validator("label", "code", "sentence")
    @classmethod
    def _reads_as_it_is(cls, text: str) -> str:
        if text != _one_line(cells.printable(text)):
            raise ValueError("must be one line of text, without control characters or extra spaces")
        return text


class ReasonTable(Record):
    """A row for each feature of one model. Features that have the same code share one reason."""

    rows: tuple[Reason, ...] = Field(min_length=1, max_length=MAX_TERMS)

    @model_validator(mode="after")
    def _unambiguous(self) -> Self:
        for field, decides in (("label", "feature"), ("code", "sentence"), ("sentence", "code")):
            seen: dict[str, Reason] = {}
            for row in self.rows:
                first = seen.setdefault(getattr(row, field).casefold(), row)
                if getattr(first, decides) != getattr(row, decides):
                    raise ValueError(
                        f"{cells.listed([first.feature, row.feature])} have the same {field}, "
                        f"but not the same {decides}"
                    )
        return self

    @classmethod
    def read(cls, source: TableSource, encoding: Encoding) -> Self:
        """Rows for features that the model does not read are left out, and so never published."""
        given = _rows_by_feature(source)
        names = [column.name for column in encoding.columns]
        if lacking := [name for name in names if cells.key(name) not in given]:
            raise InputError(
                f"The table of reasons has no row for {cells.listed(lacking, 40)}. "
                "Add one for each feature that the model reads."
            )
        sentences = {code: sentence for _, code, sentence in given.values() if sentence}
        rows = []
        for name in names:
            label, code, sentence = given[cells.key(name)]
            words = {"label": label, "code": code, "sentence": sentence or sentences.get(code, "")}
            if blank := [field for field, text in words.items() if not text]:
                raise InputError(f"The table of reasons has no {blank[0]} for {name!r}. Add one.")
            try:
                rows.append(Reason(feature=name, **words))
            except InputError as error:
                raise InputError(f"Correct the row for {name!r}. {error}.") from None
        try:
            return cls(rows=rows)
        except InputError as error:
            fault = str(error).partition(": ")[2]
            raise InputError(f"In the table of reasons, {fault}. Correct one of them.") from None

    def check_fits(self, encoding: Encoding) -> None:
        if [row.feature for row in self.rows] != [column.name for column in encoding.columns]:
            raise InputError(
                "The reasons must have one row for each feature, in the model's order."
            )

    @cached_property
    def labels(self) -> dict[str, str]:
        return {row.feature: row.label for row in self.rows}

    @cached_property
    def groups(self) -> list[list[int]]:
        """For each code, the places of its features among the model's columns."""
        places: dict[str, list[int]] = {}
        for place, row in enumerate(self.rows):
            places.setdefault(row.code, []).append(place)
        return list(places.values())

    def words_for(self, features: Sequence[str]) -> tuple[Reason, ...]:
        return tuple(self._by_feature[name] for name in features)

    @cached_property
    def _by_feature(self) -> dict[str, Reason]:
        return {row.feature: row for row in self.rows}


def _rows_by_feature(source: TableSource) -> dict[str, list[str]]:
    """The label, code and sentence under each feature's key. A blank is empty."""
    from blindfair import tables  # noqa: PLC0415 (the light client reads no tables)

    table = tables.read_table(source, id="code")  # so that the code 01 stays 01
    columns = [tables.texts(table, name).fill_null("").to_list() for name in COLUMNS]
    found: dict[str, list[str]] = {}
    for feature, *texts in zip(*columns, strict=True):
        words = list(map(_one_line, texts))  # a spreadsheet's cell may be wrapped
        if feature and found.setdefault(cells.key(feature), words) != words:
            raise InputError(
                f"The table of reasons has two rows for {cells.listed([feature])}. Keep one."
            )
    return found


def _one_line(text: str) -> str:
    return " ".join(text.split())
