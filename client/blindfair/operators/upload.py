"""A table, checked as a whole and then sent to the operator's daemon in parts."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.typing import NDArray

from blindfair import cells, tables
from blindfair.crypto import shares
from blindfair.encoding import Declared, attributes, fit, kinds
from blindfair.encoding.table_parts import BLANK_LABEL, DECLARED
from blindfair.errors import InputError
from blindfair.operators.views import CohortStatus, Loaded
from blindfair.rpc.connection import Connection
from blindfair.v1 import operator_pb2 as pb
from blindfair.v1.operator_pb2_grpc import OperatorServiceStub

_PART_ROWS = 1 << 16
_PART_CELLS = 1 << 20
_PART_BYTES = 16 << 20
_USUAL_FLAGS = (("1", "0"), ("true", "false"), ("yes", "no"), ("favourable", "unfavourable"))


@dataclass(repr=False)
class Upload:
    cohort: CohortStatus
    table: pl.DataFrame
    id: str
    features: pl.DataFrame | None = None
    labels: NDArray[np.bool_] | None = None
    labelled: NDArray[np.bool_] | None = None  # False where a label is blank; None if none is
    values: NDArray[np.float64] | None = None
    job_categories: NDArray[np.uint8] | None = None  # with these, an id may be repeated
    declared: Declared = field(default_factory=Declared)
    complete: bool = False  # once sent: whether collection counts as ended
    about_json: str = ""
    withheld: list[str] = field(default_factory=list)

    def take_features(
        self, ignore: Sequence[str], *others: str, keep: Sequence[str] = ()
    ) -> pl.DataFrame:
        """Every column but the id, the given ones, and those that seem to hold an attribute.

        `keep` names columns that only seem to, such as a car's colour.
        """
        if isinstance(ignore, str) or isinstance(keep, str):
            raise InputError("Give the columns to ignore or to keep as a list.")
        taken = {tables.column(self.table, name).name for name in [self.id, *others, *ignore]}
        rest = pl.DataFrame([series for series in self.table if series.name not in taken])
        kept = {tables.column(self.table, name).name for name in keep}
        asked = {cells.key(attribute.name) for attribute in self.cohort.terms.attributes}
        for name in sorted(kept):
            if cells.key(name) in asked:
                raise InputError(f"No daemon may see the attribute {name!r}, so do not keep it.")
            if name in taken:
                raise InputError(
                    f"Column {name!r} is the id, the label or ignored. Do not keep it."
                )
        categories = {one.name: one.categories for one in self.cohort.terms.attributes}
        revealing = attributes.revealing(rest, categories)
        self.withheld = [name for name in revealing if name not in kept]
        self.features = pl.DataFrame([one for one in rest if one.name not in self.withheld])
        if not self.features.width:
            raise InputError("The table has no feature columns. Ignore fewer of them.")
        for name in self.declared.names:
            if tables.column(self.table, name).name not in self.features.columns:
                raise InputError(f"Column {name!r} is not a feature, so declare nothing about it.")
        typed = [series.name for series in self.features if tables.is_categorical(series)]
        self.declared = self.declared.with_categorical(
            [name for name in typed if not kinds.unusable(self.features, name)]
        )
        self.features = self.features.cast(dict.fromkeys(typed, pl.String))
        fit.check_columns(self.features, None, self.declared)
        return self.features

    def take_labels(self, name: str, positive: object) -> None:
        """A column of two values, in which a blank means that the outcome is not known."""
        texts = tables.texts(self.table, name)
        if texts.null_count() == len(texts):
            raise InputError(f"Column {name!r} is empty. Name the column that holds the outcomes.")
        self.labelled = texts.is_not_null().to_numpy()
        # Blanks are filled in and not dropped, so that errors name the right row.
        filled = texts.fill_null(tables.counted(texts)[0][0]).to_frame()
        self.labels = _flags(filled, name, positive) & self.labelled

    def label_counts(self) -> tuple[int, int]:
        """How many labels are favourable, and how many unfavourable."""
        if self.labels is None or self.labelled is None:
            return 0, 0
        return int(self.labels.sum()), int((self.labelled & ~self.labels).sum())

    def flags(self, name: str, positive: object) -> NDArray[np.bool_]:
        return _flags(self.table, name, positive)

    def send(
        self,
        connection: Connection,
        kind: pb.TableKind.ValueType,
        name: str,
        complete: bool = False,
    ) -> Loaded:
        ids = tables.subject_ids(self.table, self.id, unique=self.job_categories is None)
        header = pb.TableHeader(
            cohort=self.cohort.terms.name, name=name, kind=kind, rows=len(ids), complete=complete
        )
        with connection.call(OperatorServiceStub) as operator:
            stored = operator.LoadTable(self._requests(header, ids))
        self.complete = stored.complete
        return Loaded(
            rows=stored.rows,
            unmatched=stored.unmatched,
            features=() if self.features is None else self.features.columns,
            withheld=self.withheld,
        )

    def _requests(self, header: pb.TableHeader, ids: list[str]) -> Iterator[pb.LoadTableRequest]:
        yield pb.LoadTableRequest(header=header)
        width = 1 if self.features is None else self.features.width
        size = min(_PART_ROWS, _PART_CELLS // width)
        for start in range(0, len(ids), size):
            yield from self._parts(ids, start, min(start + size, len(ids)))

    def _parts(self, ids: list[str], start: int, end: int) -> Iterator[pb.LoadTableRequest]:
        part, cohort = pb.TablePart(), bytes.fromhex(self.cohort.id)
        if self.features is not None:
            content = io.BytesIO()
            self.features[start:end].write_parquet(
                content,
                compression="lz4",
                statistics=False,
                metadata={DECLARED: self.declared.model_dump_json()},
            )
            if content.tell() > _PART_BYTES and end - start > 1:
                yield from self._parts(ids, start, (start + end) // 2)
                yield from self._parts(ids, (start + end) // 2, end)
                return
            part.features = content.getvalue()
        part.subjects = b"".join([shares.handle(cohort, id) for id in ids[start:end]])
        if self.labels is not None:
            labels = self.labels[start:end].astype(np.uint8)
            if self.labelled is not None:
                labels[~self.labelled[start:end]] = BLANK_LABEL
            part.labels = labels.tobytes()
        if self.values is not None:
            part.values = self.values[start:end].astype("<f8").tobytes()
        if self.job_categories is not None:
            part.job_categories = self.job_categories[start:end].tobytes()
        if self.about_json and start == 0:
            part.about_json = self.about_json
        yield pb.LoadTableRequest(part=part)


def _flags(table: pl.DataFrame, name: str, positive: object) -> NDArray[np.bool_]:
    """A column of two values. With the usual spellings, everyone may have the same one."""
    texts = tables.texts(table, name)
    seen = {text: cells.key(text) for text, _ in tables.counted(texts)}
    for yes, no in _USUAL_FLAGS:
        named = positive is None or cells.key(cells.text_of(positive)) == yes
        if named and set(seen.values()) <= {yes, no} and not texts.has_nulls():
            return texts.is_in([text for text in seen if seen[text] == yes]).to_numpy()
    if positive is None and not texts.has_nulls():
        raise InputError(f"Say which value of column {name!r} is the favourable one.")
    return tables.labels(table, name, positive)
