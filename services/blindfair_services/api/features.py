"""The live model's features: what a caller should send, and which of those it sent are faulty."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from blindfair import cells
from blindfair.documents.certificate import Certificate
from blindfair.encoding import Column, readings, rows
from blindfair.encoding.columns import Numeric
from blindfair.errors import InputError
from blindfair_services.api.messages import Feature, LiveModel
from blindfair_services.api.problems import Fault


def describe(certificate: Certificate) -> LiveModel:
    """It holds nothing that the certificate does not make public."""
    return LiveModel(
        kind=certificate.decision,
        certificate=certificate.id,
        in_force=certificate.in_force(),
        valid_until=certificate.valid_until,
        features=[_feature(certificate, column) for column in certificate.encoding.columns],
    )


def faults(certificate: Certificate, features: Mapping[str, str]) -> Iterator[Fault]:
    """A refused request's features, each put by itself to the checks that a decision makes."""
    by_key: dict[str, dict[str, str]] = defaultdict(dict)
    for name, text in features.items():
        by_key[cells.key(name)][name] = text
    for column in certificate.encoding.columns:
        given = by_key[cells.key(column.name)]
        name = column.name if column.name in given else next(iter(given), column.name)
        try:
            if not given:
                raise InputError(f"Feature {name!r} is missing. Give it, as null if it is unknown.")
            row = rows.select([column], given)
            readings.check_rows([column], certificate.table_schema, [row])
            column.encode(row[column.name])
        except InputError as error:
            yield Fault.at(["features", name], str(error))


def _feature(certificate: Certificate, column: Column) -> Feature:
    words, schema = certificate.reason_table, certificate.table_schema
    codes = column.codes if isinstance(column, Numeric) else ()
    profile = schema.find(column.name) if schema and isinstance(column, Numeric) else None
    tested = set([*profile.quantiles, *profile.by_number] if profile else []).difference(codes)
    return Feature(
        name=column.name,
        label=words.labels[column.name] if words else None,
        type="number" if isinstance(column, Numeric) else "category",
        categories=[] if isinstance(column, Numeric) else sorted(column.listed),
        codes=list(map(cells.text_of, codes)),
        low=min(tested, default=None),
        high=max(tested, default=None),
    )
