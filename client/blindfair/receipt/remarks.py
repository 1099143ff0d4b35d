"""Where a person's features are not read as they stand, or lie outside what was tested."""

from collections.abc import Mapping

from blindfair import cells
from blindfair.documents.certificate import Certificate

MAX_REMARK = 12 * cells.MAX_CELL  # it may spell out each character of a cell as an escape


def remarks_on(certificate: Certificate, features: Mapping[str, str]) -> dict[str, str]:
    """`features` come from `encoding.select`."""
    remarks = certificate.encoding.remarks(features)
    for name, outside in outside_schema(certificate, features).items():
        remarks[name] = f"{remarks[name]}; {outside}" if name in remarks else outside
    return remarks


def outside_schema(certificate: Certificate, features: Mapping[str, str]) -> dict[str, str]:
    """Empty under a certificate that is older than schemas."""
    return certificate.table_schema.remarks(features) if certificate.table_schema else {}
