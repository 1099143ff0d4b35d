"""Writes the ONNX files of `saved/`. Run it with `torch` or `keras`, where that is installed."""

import sys
from pathlib import Path

import numpy as np

SAVED = Path(__file__).with_name("saved")


def people(rows, seed):
    """Age, income, a debt ratio and a yes or no; and whether each person repaid."""
    random = np.random.default_rng(seed)
    age, income = random.integers(18, 80, rows), random.lognormal(10.5, 0.5, rows).round()
    ratio, insured = random.beta(2, 5, rows).round(3), random.integers(2, size=rows)
    odds = 1 + np.log(income / 30_000) - 3 * ratio - ((age - 48) / 25) ** 2 + insured
    table = np.column_stack([age, income, ratio, insured])
    return table, (odds + random.logistic(size=rows) > 0).astype(int)


def from_torch(x, y):
    import onnx
    import torch
    from torch import nn

    class Scale(nn.Module):
        def forward(self, rows):
            return (rows - torch.tensor(x.mean(axis=0))) / torch.tensor(x.std(axis=0))

    torch.manual_seed(0)
    rows = torch.tensor(x)
    for name, outputs in ("torch-sigmoid", 1), ("torch-logits", 2):
        hidden = [nn.Linear(4, 8), nn.BatchNorm1d(8), nn.ReLU(), nn.Dropout(0.1), nn.Linear(8, 4)]
        ending = [nn.Sigmoid(), nn.Flatten(0)] if outputs == 1 else []
        network = nn.Sequential(Scale(), *hidden, nn.ReLU(), nn.Linear(4, outputs), *ending)
        loss = nn.BCELoss() if outputs == 1 else nn.CrossEntropyLoss()
        labels = torch.tensor(y, dtype=torch.float32 if outputs == 1 else torch.int64)
        optimiser = torch.optim.Adam(network.parameters(), 0.02)
        for _ in range(100):
            optimiser.zero_grad()
            loss(network(rows), labels).backward()
            optimiser.step()
        path = SAVED / f"{name}.onnx"  # by the default exporter, and by its predecessor
        torch.onnx.export(
            network.eval(), (rows[:1],), path, dynamo=outputs == 1, external_data=False
        )
        exported = onnx.load(path)
        for node in exported.graph.node:
            node.ClearField("metadata_props")  # stack traces
        onnx.save(exported, path)


def from_keras(x, y):
    import keras
    from keras import layers

    keras.utils.set_random_seed(0)
    scale = layers.Rescaling(
        (1 / x.std(axis=0)).tolist(), (-x.mean(axis=0) / x.std(axis=0)).tolist()
    )
    hidden = [layers.Dense(8, "relu"), layers.BatchNormalization(), layers.Dense(4, "relu")]
    network = keras.Sequential([keras.Input((4,)), scale, *hidden, layers.Dense(2, "softmax")])
    network.compile(keras.optimizers.Adam(0.02), "sparse_categorical_crossentropy")
    network.fit(x, y, epochs=10, batch_size=100, verbose=0)
    network.export(SAVED / "keras-softmax.onnx", format="onnx")


if __name__ == "__main__":
    table, repaid = people(1000, 0)
    {"torch": from_torch, "keras": from_keras}[sys.argv[1]](table.astype(np.float32), repaid)
