"""ONNX files, as PyTorch and Keras wrote them and as built here, against onnxruntime."""

import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import polars as pl
import pytest
from onnx.helper import make_graph, make_model, make_node, make_opsetid, make_tensor_value_info
from onnx.numpy_helper import from_array
from scipy.special import softmax
from typer.testing import CliRunner

import blindfair as bf
from blindfair.importers import from_file, onnx_format
from blindfair_services.cli import app
from tests.importers.export_networks import people

SAVED = Path(__file__).with_name("saved")
KERAS = SAVED / "keras-softmax.onnx"
NAMES = ["age", "income", "ratio", "insured"]
TABLE, FRESH = (pl.DataFrame(people(rows, seed)[0], NAMES) for rows, seed in [(1000, 0), (3000, 1)])


def outputs(path, table):
    session = onnxruntime.InferenceSession(path)
    name, rows = session.get_inputs()[0].name, table.to_numpy().astype(np.float32)
    return np.array([session.run(None, {name: row[None]})[0].ravel() for row in rows])


@pytest.mark.parametrize(
    ("name", "options", "decide"),
    [
        ("torch-sigmoid", {"favourable": 1}, lambda out: out[:, 0] > 0.5),
        (
            "torch-logits",
            {"favourable": 0, "threshold": 0.4},
            lambda out: softmax(out, axis=1)[:, 0] >= 0.4,
        ),
        ("keras-softmax", {"favourable": 1, "threshold": 0.6}, lambda out: out[:, 1] >= 0.6),
    ],
)
def test_an_export_decides_fresh_rows_as_onnxruntime_does(name, options, decide):
    path = SAVED / f"{name}.onnx"
    done, wanted = from_file(path, TABLE, **options), decide(outputs(path, FRESH))
    assert done.compared_with == (f"onnxruntime {onnxruntime.__version__}",)
    assert 0.2 < wanted.mean() < 0.8
    assert np.mean(done.family.decide(FRESH) == wanted) >= 0.999


def test_the_command_reads_weights_from_a_file_beside_the_model(tmp_path):
    path, table, out = tmp_path / "network.onnx", tmp_path / "table.csv", tmp_path / "model.json"
    onnx.save(onnx.load(KERAS), path, save_as_external_data=True, location="w", size_threshold=0)
    TABLE.write_csv(table)
    arguments = ["import", path, "--table", table, "--favourable", 1, "--out", out]
    assert "as onnxruntime" in CliRunner().invoke(app, list(map(str, arguments))).output
    assert bf.Model.from_json(out.read_text()).network.units == (8, 4)
    (tmp_path / "w").unlink()
    with pytest.raises(bf.InputError, match="another file"):
        from_file(path, TABLE, favourable=1)


def built(tmp_path, *steps, shape=("n", 4), **constants):
    """Each step is an operator, its inputs and its options. `x` is the last step's output."""
    rng, nodes = np.random.default_rng(0), []
    shapes = {"square": (4, 4), "three": (4, 3), "last": (4, 1), "row": (4,), "column": (4, 1)}
    tensors = [from_array(rng.normal(size=s).astype(np.float32), n) for n, s in shapes.items()]
    constants |= {"half": np.float32(0.5), "yes": True}
    tensors += [from_array(np.array(value), name) for name, value in constants.items()]
    for number, (kind, inputs, *options) in enumerate(steps):
        names = [f"x{number}" if name == "x" else name for name in inputs.split()]
        nodes.append(make_node(kind, names, [f"x{number + 1}"], **dict(*options)))
    ends = [
        [make_tensor_value_info(name, onnx.TensorProto.FLOAT, own)]
        for name, own in [("x0", shape), (f"x{len(steps)}", None)]
    ]
    graph = make_graph(nodes, "network", *ends, tensors)
    path = tmp_path / "built.onnx"
    onnx.save(make_model(graph, opset_imports=[make_opsetid("", 17)], ir_version=8), path)
    return path


DENSE, LAST, RELU = ("MatMul", "x square"), ("MatMul", "x last"), ("Relu", "x")


def test_linear_steps_are_folded_as_onnxruntime_computes_them(tmp_path):
    gemm = ("Gemm", "x square row", {"alpha": 0.5, "beta": -2.0, "transB": 1})
    steps = [("Sub", "row x"), gemm, ("Div", "x row"), DENSE, RELU, ("Mul", "row x"), LAST]
    path, rows = built(tmp_path, *steps), np.random.default_rng(1).normal(size=(50, 4))
    network = onnx_format.read(path, path.read_bytes()).learner.scorer
    assert len(network.layers) == 2
    assert network.scores(rows) == pytest.approx(outputs(path, pl.DataFrame(rows))[:, 0], abs=1e-3)


def test_rounding_to_32_bits_is_not_taken_for_a_misread_file(tmp_path, monkeypatch):
    rng = np.random.default_rng(2)
    mean, spread = np.array([[50, 2021, 40.7, -74], [15, 2, 0.08, 0.06]], np.float32)
    table = pl.DataFrame(rng.normal(mean, spread, (1000, 4)), ["age", "year", "north", "east"])
    steps = [("Mul", "x scale"), ("Add", "x offset"), DENSE, RELU, LAST]
    path = built(tmp_path, *steps, scale=1 / spread, offset=-mean / spread)
    scores = outputs(path, table)[:, 0]
    cutoff = float(np.quantile(scores, 0.25))
    done = from_file(path, table, favourable=1, cutoff=cutoff)
    assert np.mean(done.family.decide(table) == (scores > cutoff)) >= 0.999

    scale = onnx_format._Chain._scale
    monkeypatch.setattr(onnx_format._Chain, "_scale", lambda own, a, b: scale(own, a, b + 0.01))
    with pytest.raises(bf.InputError, match="scores it otherwise"):
        from_file(path, table, favourable=1, cutoff=cutoff)


@pytest.mark.parametrize(
    ("steps", "cause"),
    [
        ([DENSE, ("Tanh", "x"), LAST], "'Tanh'"),
        ([DENSE, ("LeakyRelu", "x"), LAST], "'LeakyRelu'"),
        ([DENSE, ("Relu", "x", {"domain": "com.example"}), LAST], "com.example.Relu"),
        ([LAST, ("Sigmoid", "x"), ("Mul", "x row"), LAST], "Sigmoid before its last step"),
        ([DENSE, RELU, ("Add", "x x0"), LAST], "skip connection"),
        ([DENSE, RELU, ("Div", "row x"), LAST], "'Div'"),
        ([DENSE, RELU, ("Dropout", "x half yes"), LAST], "Dropout in training mode"),
        ([DENSE, RELU, LAST, RELU], "Relu as its last step"),
        ([DENSE, RELU, ("MatMul", "x three")], "3 values for each row"),
        ([DENSE, RELU, ("Add", "x column"), LAST], "damaged"),
        ([DENSE, RELU, LAST], "raw scores"),
    ],
)
def test_anything_else_is_refused_by_name(tmp_path, steps, cause):
    with pytest.raises(bf.InputError, match=cause):
        from_file(built(tmp_path, *steps), TABLE, favourable=1)


def test_a_wrong_file_or_table_is_refused_with_the_cause(tmp_path, monkeypatch):
    cut = tmp_path / "cut.onnx"
    cut.write_bytes(KERAS.read_bytes()[:999])
    for path, table, cause in [
        (cut, TABLE, "damaged"),
        (built(tmp_path, LAST, shape=("n", 2, 4)), TABLE, "must be a matrix"),
        (KERAS, TABLE.drop("age"), "4 unnamed columns"),
        (KERAS, TABLE.with_columns(pl.col("age").replace(30, None)), "'age' holds a blank"),
        (KERAS, TABLE.select(NAMES[::-1]), "all but certain"),
    ]:
        with pytest.raises(bf.InputError, match=cause):
            from_file(path, table, favourable=1)
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(bf.InputError, match="pip install onnx"):
        from_file(KERAS, TABLE, favourable=1)
