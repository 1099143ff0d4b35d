"""Records that keep derived values."""

from collections.abc import Mapping
from typing import Any, Self

from blindfair.record import Record


class CachingRecord(Record):
    """A record with cached properties. pydantic would carry them into a changed copy."""

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        copy = super().model_copy(update=update, deep=deep)
        for name in copy.__dict__.keys() - type(self).model_fields.keys():
            del copy.__dict__[name]
        return copy
