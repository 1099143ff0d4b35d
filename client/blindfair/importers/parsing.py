"""A model's file from its bytes: within limits, and with no field that is not understood.

Nothing is unpickled, because that would run whatever the file holds.
"""

import json
import re
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, ClassVar, TypeVar

from pydantic import BaseModel, Field, model_validator

from blindfair.errors import InputError
from blindfair.families.trees.architecture import MAX_NODES
from blindfair.files import PathLike

MAX_BYTES = 64 << 20
LIBRARIES = "LightGBM, XGBoost or CatBoost"
_MAX_VALUES = 5_000_000  # each takes up to 60 bytes once it is parsed
_PICKLE_SUFFIXES = (".pkl", ".pickle", ".joblib", ".sav", ".dill")
# How a pickle starts: from protocol 2 on with a fixed byte, and before that with a module and a
# class, a dictionary or a list.
_PICKLE = re.compile(rb"\x80|c[\w.]+\n[\w.]+\n[pq(]|\([dl]p0\n|[}\]]q\x00")
_XGBOOST_DUMP = re.compile(rb'\s*(booster\[|0:(\[|leaf)|\[\s*"?\{\s*\\?"nodeid)')

_Item = TypeVar("_Item")
Listed = Annotated[list[_Item], Field(fail_fast=True)]  # every fault of a long list costs memory


class Fields(BaseModel):
    """An object of a library's JSON. `ignored` are the fields known to change no prediction."""

    ignored: ClassVar[Collection[str]] = ()

    @model_validator(mode="before")
    @classmethod
    def _all_known(cls, given: object) -> object:
        if isinstance(given, dict):
            check_fields(given, [*cls.model_fields, *cls.ignored])
        return given


class _UnknownFieldError(Exception):
    """It is not a ValueError, which pydantic would report as one more fault of the file."""


def check_fields(given: Iterable[str], known: Collection[str]) -> None:
    for name in given:
        if name not in known:
            raise _UnknownFieldError(name)


@contextmanager
def reading(what: PathLike) -> Iterator[None]:
    """Turns whatever goes wrong in a model's text into an error that names `what` is read."""
    try:
        yield
    except InputError:
        raise
    except _UnknownFieldError as error:
        raise InputError(
            f"{what} has a field {str(error)[:60]!r} that blindfair does not know, and that may "
            "change its decisions. Upgrade blindfair, or fit the model with an earlier release "
            "of its library."
        ) from None
    except (ValueError, TypeError, LookupError, ArithmeticError, RecursionError) as error:
        raise InputError(
            f"{what} is damaged or cut short, or is not a model of {LIBRARIES}. Save it again "
            "with save_model."
        ) from error


def content(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            held = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    if len(held) > MAX_BYTES:
        raise InputError(
            f"{path} is over {MAX_BYTES >> 20} MiB. Fit a smaller model, or check the path."
        )
    if not held or held.isspace():
        raise InputError(f"{path} is empty. Save the model again, or check the path.")
    if _PICKLE.match(_head(held)) or not set(_PICKLE_SUFFIXES).isdisjoint(path.suffixes):
        raise InputError(
            f"{path} is a pickle, and opening one runs whatever it holds. Save the booster with "
            "save_model, or load the file yourself and call Model.from_sklearn."
        )
    if _XGBOOST_DUMP.match(held):
        raise InputError(
            f"{path} is from XGBoost's dump_model, which leaves out the base score and the "
            "objective. Save the model with save_model('model.json')."
        )
    return held


def _head(held: bytes) -> bytes:
    """The first bytes, unpacked if they are compressed as joblib does by default, or by gzip."""
    try:
        return zlib.decompressobj(32 + zlib.MAX_WBITS).decompress(held[:4096], 256)
    except zlib.error:
        return held[:256]


def load_json(text: str) -> object:
    """Parse JSON within limits.

    Values are counted first, because a parsed `[]` takes twenty times the memory of its text.
    """
    containers = text.count("[") + text.count("{")
    check_values(3 * containers + 2 * text.count(":") + text.count(",") + text.count("||"))
    return json.loads(text, object_pairs_hook=_each_once)


def _each_once(pairs: list[tuple[str, object]]) -> dict[str, object]:
    if len(fields := dict(pairs)) < len(pairs):
        raise ValueError("a field is given twice")
    return fields


def check_values(count: int) -> None:
    if count > _MAX_VALUES:
        raise InputError(
            f"The model holds more values than the {MAX_NODES:,} splits that can be certified "
            "would need. Fit fewer or smaller trees, or check that it is the right file."
        )
