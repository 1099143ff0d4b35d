"""What the regulator publishes about the table that it certifies on. Needs no numpy."""

from collections.abc import Mapping
from functools import cached_property
from typing import Literal

from pydantic import Field

from blindfair import cells
from blindfair.encoding.columns import MAX_TERMS, code_of
from blindfair.encoding.lookalike import outline
from blindfair.encoding.profile import Profile
from blindfair.record import Name, VerbatimRecord


class Schema(VerbatimRecord):
    format: Literal["blindfair.schema"] = "blindfair.schema"
    version: Literal[1] = 1
    columns: dict[Name, Profile] = Field(max_length=MAX_TERMS)

    @cached_property
    def _by_key(self) -> dict[str, Profile]:
        return {cells.key(name): profile for name, profile in self.columns.items()}

    def find(self, name: str) -> Profile | None:
        return self.columns.get(name) or self._by_key.get(cells.key(name))

    def of(self, names: list[str]) -> "Schema":
        """The part that covers these columns, such as the ones that a model reads."""
        return Schema(columns={name: found for name in names if (found := self.find(name))})

    def remarks(self, row: Mapping[str, str]) -> dict[str, str]:
        """For each value of `row` that lies outside the schema: in what way."""
        said = {name: remark(self.find(name), text) for name, text in row.items()}
        return {name: words for name, words in said.items() if words}


def lies_outside(profile: Profile, text: str) -> bool:
    code = code_of(text)
    if code == "":
        return not profile.blanks
    if profile.kind == "number" and isinstance(code, float):
        return not profile.covers(code)
    return cells.key(text) not in profile.by_key


def remark(profile: Profile | None, text: str) -> str:
    if profile is None:
        return "not a column of the table that the model was certified on"
    if not lies_outside(profile, text):
        return ""
    table = "the table that the model was certified on"
    if not cells.key(text):
        return f"blank, which is rare or absent in {table}"
    if profile.kind == "number" and profile.quantiles and cells.number(text) is not None:
        low, high = cells.text_of(profile.quantiles[0]), cells.text_of(profile.quantiles[-1])
        return f"outside the range {low} to {high} of {table}"
    shape = outline(text)
    twin = next((common for common in profile.common if outline(common) == shape), None)
    return f"rare or absent in {table}" + (f", which has {twin!a}" if twin else "")
