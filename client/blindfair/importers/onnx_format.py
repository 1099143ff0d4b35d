"""An ONNX file of dense layers and ReLUs, as PyTorch and Keras export them.

The graph must be one chain from the input to the output. Whatever is linear between two ReLUs, such
as scaling or batch normalisation, is folded into one layer.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from blindfair.encoding import MAX_TERMS
from blindfair.errors import InputError
from blindfair.families.networks.architecture import MAX_WEIGHTS
from blindfair.families.networks.plain import Dense
from blindfair.importers.forest import Floats
from blindfair.importers.learner import SourceNetwork, SourceScorer

_MAX_NUMBERS = 4 * MAX_WEIGHTS  # in all of a file's tensors
_MAX_NODES = 256
_FLOAT, _DOUBLE = 1, 11  # ONNX's codes
_STANDARD = ("", "ai.onnx")
# These leave each row's numbers as they are. onnxruntime's scores confirm it.
_UNCHANGED = ("Identity", "Dropout", "Flatten", "Reshape", "Squeeze")
_ON_CONSTANTS: dict[str, Callable[..., Any]] = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Div": np.divide,
    "Max": np.maximum,
    "Neg": np.negative,
    "Sqrt": np.sqrt,
    "Reciprocal": np.reciprocal,
    "Identity": np.asarray,
}


@dataclass(frozen=True, repr=False)
class SavedNetwork:
    learner: SourceScorer
    content: bytes  # with any weights that lay in a file beside it


def is_onnx(path: Path, content: bytes) -> bool:
    return path.suffix.lower() == ".onnx" or content.startswith(b"\x08")  # its field ir_version


def read(path: Path, content: bytes) -> SavedNetwork:
    try:
        import onnx
    except ImportError:
        raise InputError(
            "Reading an ONNX file needs two more packages. Run `pip install onnx onnxruntime`."
        ) from None
    try:
        model = onnx.load_model_from_string(content)
        graph = model.graph
        stored = [*graph.initializer, *(one.t for node in graph.node for one in node.attribute)]
        numbers = sum(math.prod(tensor.dims) for tensor in stored)
        if numbers > _MAX_NUMBERS or len(graph.node) > _MAX_NODES:
            raise InputError(
                f"{path} holds {numbers:,} numbers in {len(graph.node):,} steps. At most "
                f"{MAX_WEIGHTS:,} weights in {_MAX_NODES} steps can be certified. Fit a smaller "
                "network, or audit its decisions instead."
            )
        onnx.load_external_data_for_model(model, str(path.parent))
        with np.errstate(all="ignore"):
            return SavedNetwork(_learner(onnx, graph), model.SerializeToString())
    except InputError:
        raise
    except (onnx.checker.ValidationError, OSError):
        raise InputError(
            f"{path} keeps its weights in another file, which is not in its folder. Copy both, or "
            "export it again with external_data=False."
        ) from None
    except (DecodeError, ValueError, TypeError, LookupError):
        raise InputError(f"{path} is damaged, or is not an ONNX model. Export it again.") from None


def _learner(onnx: Any, graph: Any) -> SourceScorer:
    to_array = onnx.numpy_helper.to_array
    constants = {tensor.name: to_array(tensor).astype(float) for tensor in graph.initializer}
    inputs = [one for one in graph.input if one.name not in constants]
    if (len(inputs), len(graph.output)) != (1, 1):
        raise InputError(
            f"The network has {len(inputs)} inputs and {len(graph.output)} outputs. Export it with "
            "one of each: a matrix of rows, and their scores. Keras may export the constants of "
            "Normalization as inputs, so use Rescaling. For scikit-learn, use Model.from_sklearn."
        )
    chain, latest = _Chain(_width(inputs[0].type.tensor_type)), inputs[0].name
    for node in graph.node:
        options = {one.name: onnx.helper.get_attribute_value(one) for one in node.attribute}
        names, kind = [name for name in node.input if name], node.op_type
        if node.domain not in _STANDARD:
            kind = f"{node.domain}.{kind}"
        varying = [name for name in names if name not in constants]
        if kind == "Constant":
            (value,) = options.values()
            constants[node.output[0]] = np.array(
                to_array(value) if "value" in options else value, float
            )
        elif not varying:
            constants[node.output[0]] = _constant(kind, [constants[n] for n in names], options)
        elif varying == [latest]:
            operands = [constants[name] for name in names if name != latest]
            chain.apply(kind, operands, options, is_first=names[0] == latest)
            latest = node.output[0]
        else:
            raise _unsupported(f"{kind} on a second branch, such as a skip connection")
    if latest != graph.output[0].name:
        raise _unsupported("steps after its output")
    return chain.finish()


def _width(tensor: Any) -> int:
    sizes = [one.dim_value for one in tensor.shape.dim]
    if len(sizes) != 2 or not 0 < sizes[1] < MAX_TERMS or tensor.elem_type not in (_FLOAT, _DOUBLE):
        raise InputError(
            "The network's input must be a matrix of 32-bit or 64-bit floats, with a row for each "
            f"person and a fixed number of columns below {MAX_TERMS:,}. Export it again."
        )
    return int(sizes[1])


def _constant(kind: str, operands: list[Floats], options: Mapping[str, Any]) -> Floats:
    if kind == "Transpose":
        return operands[0].transpose(options.get("perm"))
    if kind not in _ON_CONSTANTS:
        raise _unsupported(kind)
    if math.prod(np.broadcast_shapes(*(one.shape for one in operands))) > MAX_TERMS:
        raise _unsupported(f"{kind} on whole matrices of weights")
    first, *rest = operands
    if len(rest) > 1:  # numpy would take a third for where to write
        raise _unsupported(f"{kind} of {len(operands)} operands")
    return np.asarray(_ON_CONSTANTS[kind](first, *rest))


class _Chain:
    """The layers so far, and the linear steps since the last ReLU."""

    def __init__(self, width: int) -> None:
        self._layers: list[Dense] = []
        self._open = Dense(np.eye(width), np.zeros(width))
        self._ending = ""  # Relu, Sigmoid or Softmax, if that was the latest step

    def apply(
        self, kind: str, operands: list[Floats], options: Mapping[str, Any], *, is_first: bool
    ) -> None:
        """`operands` are the step's constants. With `is_first`, the rows come before them."""
        width = len(self._open.biases)
        if kind == "Dropout" and np.any(operands[1:]):  # they are its ratio and training_mode
            raise _unsupported("Dropout in training mode; call eval() first")
        if kind in _UNCHANGED or (kind == "Cast" and options["to"] in (_FLOAT, _DOUBLE)):
            return
        if self._ending in ("Sigmoid", "Softmax"):
            raise _unsupported(f"{self._ending} before its last step")
        self._ending = kind if kind in ("Relu", "Sigmoid", "Softmax") else ""
        match kind, operands:
            case "Relu", []:
                self._layers.append(self._open)
                self._open = Dense(np.eye(width), np.zeros(width))
            case "Sigmoid", [] if width == 1:
                pass
            case "Softmax", [] if width == 2 and options.get("axis", 1) in (1, -1):
                pass
            case "Sigmoid" | "Softmax", []:
                raise _unsupported(f"{kind} of {width} values")
            case "MatMul", [matrix] if is_first:
                self._multiply(matrix)
            case "Gemm", [matrix, *added] if is_first and not options.get("transA"):
                self._multiply(matrix.T if options.get("transB") else matrix)
                self._scale(options.get("alpha", 1), options.get("beta", 1) * sum(added))
            case "Add", [shift]:
                self._scale(1, shift)
            case "Sub", [shift]:
                self._scale(*((1, -shift) if is_first else (-1, shift)))
            case "Mul", [factor]:
                self._scale(factor, 0)
            case "Div", [divisor] if is_first:
                self._scale(1 / divisor, 0)
            case "BatchNormalization", [scale, shift, mean, variance] if is_first:
                if options.get("training_mode"):
                    raise _unsupported("BatchNormalization in training mode; call eval() first")
                factor = scale / np.sqrt(variance + options.get("epsilon", 1e-5))
                self._scale(factor, shift - mean * factor)
            case "ai.onnx.ml.Scaler", []:
                factor = np.array(options["scale"])
                self._scale(factor, -factor * options["offset"])
            case _:
                raise _unsupported(kind)

    def finish(self) -> SourceScorer:
        if self._ending == "Relu":
            raise _unsupported("Relu as its last step")
        if len(self._open.biases) == 2:
            self._multiply(np.array([[-1.0], [1.0]]))
        if len(self._open.biases) != 1:
            raise InputError(
                f"The network gives {len(self._open.biases)} values for each row. Only a "
                "classifier of two classes can be imported. Audit its decisions instead."
            )
        layers = (*self._layers, self._open)
        if not all(np.isfinite(numbers).all() for layer in layers for numbers in layer):
            raise InputError("A weight of the network is not a finite number. Fit it again.")
        return SourceScorer(SourceNetwork.of(layers), len(layers[0].weights), raw=not self._ending)

    def _multiply(self, matrix: Floats) -> None:
        matrix = matrix[:, None] if matrix.ndim == 1 else matrix
        if matrix.ndim != 2 or matrix.shape[1] > MAX_TERMS:
            raise _unsupported(f"weights of shape {matrix.shape}")
        self._open = Dense(self._open.weights @ matrix, self._open.biases @ matrix)

    def _scale(self, factor: Floats | float, shift: Floats | float) -> None:
        weights, biases = self._open
        factors, shifts = (np.broadcast_to(one, (1, len(biases)))[0] for one in (factor, shift))
        self._open = Dense(weights * factors, biases * factors + shifts)


def _unsupported(what: str) -> InputError:
    return InputError(
        f"The network has a step that cannot be certified: {what[:100]!a}. Use one chain of dense "
        "layers, scaling, batch normalisation and ReLU, with at most a sigmoid or a softmax at "
        "its end. Or audit its decisions instead."
    )
