"""What an operator's client and its daemon both know about the parts of an uploaded table."""

import io

import polars as pl

from blindfair.encoding.declared import Declared

BLANK_LABEL = 2  # beside 0 and 1
DECLARED = "blindfair.declared"  # a key in the metadata of a part's Parquet file


def declared_in(features: bytes) -> Declared:
    """What the operator declared about the columns of this part."""
    return Declared.from_json(pl.read_parquet_metadata(io.BytesIO(features)).get(DECLARED, "{}"))


def was_screened(features: bytes) -> bool:
    """Whether the client searched the cells for attributes. Release 0.1.0 read only the names."""
    return DECLARED in pl.read_parquet_metadata(io.BytesIO(features))
