"""A saved model in its own library, run apart because a damaged file can crash the process."""

import importlib
import json
import math
import os
import pickle
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal

import numpy as np

from blindfair.errors import InputError
from blindfair.importers import boosters
from blindfair.importers.forest import Floats

Library = Literal["LightGBM", "XGBoost", "CatBoost", "onnxruntime"]
_SECONDS = 300


class CannotAskError(Exception):
    """The library cannot speak for this file. The message says why, in a sentence."""


@dataclass(frozen=True, repr=False)
class SavedModel:
    library: Library
    content: bytes
    version: tuple[int, ...]  # an earlier release would skip what it does not know
    rounds: int = 0  # all
    missing: float = math.nan


def predict(model: SavedModel, table: object) -> tuple[str, Floats]:
    """The library with its version, and its own output for each row of an array or a frame."""
    version, answer = _answered(model, table)
    return f"{model.library} {version}", np.frombuffer(answer, np.float64)


def as_json(model: SavedModel) -> bytes:
    """Have the library convert a model from its binary format to JSON."""
    return _answered(model, None)[1]


def _answered(model: SavedModel, table: object) -> tuple[str, bytes]:
    if not find_spec(model.library.lower()):
        raise CannotAskError(f"{model.library} is not installed.")
    head, _, answer = _ask(pickle.dumps((model, table))).partition(b"\n")
    version, obstacle = json.loads(head)
    if obstacle:
        raise CannotAskError(obstacle)
    return version, answer


def _ask(request: bytes) -> bytes:
    # -P keeps the working folder's files from being imported.
    command = [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"]
    try:
        done = subprocess.run(
            command, input=request, capture_output=True, check=True, timeout=_SECONDS
        )
    except subprocess.SubprocessError as error:
        raise ValueError("the library cannot use the file") from error
    return done.stdout


def serve() -> None:
    with os.fdopen(os.dup(1), "wb") as answer:
        os.dup2(2, 1)  # the libraries print their warnings
        answer.write(_answer(sys.stdin.buffer.read()))


def _answer(request: bytes) -> bytes:
    model, table = pickle.loads(request)  # made by `_answered`; the user's file is bytes in it
    try:
        library = _library(model)
        booster = _loaded(library, model)
        answer = boosters.as_json(booster) if table is None else _output(booster, model, table)
    except (CannotAskError, InputError) as error:
        return json.dumps([None, str(error)]).encode()
    return json.dumps([library.__version__, None]).encode() + b"\n" + answer


def _library(model: SavedModel) -> Any:
    try:
        library = importlib.import_module(model.library.lower())
    except (ImportError, OSError, ValueError):  # such as a missing OpenMP
        raise CannotAskError(f"{model.library} is installed, but does not start.") from None
    if tuple(map(int, re.findall(r"\d+", library.__version__))) < model.version:
        raise CannotAskError(
            f"The file is from {model.library} {'.'.join(map(str, model.version))}, and the "
            f"installed {library.__version__} is older."
        )
    return library


def _loaded(library: Any, model: SavedModel) -> object:
    if model.library == "onnxruntime":
        return library.InferenceSession(model.content, providers=["CPUExecutionProvider"])
    if model.library == "LightGBM":
        # The sizes are in bytes, and no longer hold once line ends have been changed.
        return library.Booster(model_str=re.sub(r"\ntree_sizes=.*", "", model.content.decode()))
    if model.library == "CatBoost":
        with tempfile.TemporaryDirectory() as folder:  # it reads JSON from files only
            (path := Path(folder, "model")).write_bytes(model.content)
            kind = "json" if model.content.startswith(b"{") else "cbm"
            return library.CatBoost().load_model(str(path), format=kind)
    return library.Booster(model_file=bytearray(model.content))


def _output(booster: object, model: SavedModel, table: object) -> bytes:
    if model.library == "onnxruntime":
        return _network_output(booster, np.asarray(table)).tobytes()
    try:
        return boosters.output(booster, table, model.rounds, model.missing).tobytes()
    except Exception:  # each library has its own kinds
        raise CannotAskError(f"{model.library} does not take this table's types.") from None


def _network_output(session: Any, rows: Floats) -> Floats:
    """One value for each row, or one for each of its two classes."""
    (given,) = session.get_inputs()
    size = given.shape[0] if isinstance(given.shape[0], int) else len(rows)  # an export may fix it
    dtype = np.float64 if given.type == "tensor(double)" else np.float32
    batches = np.resize(rows.astype(dtype), (-(-len(rows) // size), size, rows.shape[1]))
    outputs = [session.run(None, {given.name: batch})[0].reshape(size, -1) for batch in batches]
    return np.concatenate(outputs)[: len(rows)].astype(np.float64)
