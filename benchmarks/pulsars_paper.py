"""The experiments of Kang et al. 2020 on three surveys, with its 75/25 split. Three minutes of CPU.

Decisions are the network's own, at an output of 0.5 and uncalibrated, as in the paper.
"""

import argparse
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
from common import data_dir, print_table

from skysift.core.figures import new_figure, plot_style
from skysift.core.tables import read_table
from skysift.pulsars.definitions import LYON, THORNTON
from skysift.pulsars.models.decisions import metrics
from skysift.pulsars.models.encoding import Encoder
from skysift.pulsars.models.gmo_snn import Design, oversample, select_features, train_network
from skysift.pulsars.models.splits import assign_folds
from skysift.pulsars.read.tables import feature_rows

SURVEYS = {
    "HTRU 1": ("htru1_lyon8_sample", LYON),
    "HTRU 2": ("htru2_lyon8", LYON),
    "LOTAAS 1": ("lotaas1_30", THORNTON),
}
VARIANTS = ("SNN", "GA-SNN", "MO-SNN", "GMO-SNN")
SWEEPS = {
    "layers": (2, 4, 8, 9),
    "batch_size": (16, 32, 64, 128),
    "learning_rate": (0.1, 0.01, 0.001, 0.0001),
}
SHOWN = ("accuracy", "recall", "precision", "f1", "false_positive_rate", "g_mean")
SEED = 0


@dataclass(frozen=True)
class Run:
    scores: dict
    loss: np.ndarray


@cache
def load(name, features):
    rows = feature_rows(read_table(data_dir() / f"pulsars/tables/{name}.csv.gz"))
    rows = replace(rows, names=features, values=rows.columns(features))
    return rows, assign_folds(rows.labels == 1, rows.observations, 4, SEED) == 0


@cache
def chosen(name, features):
    rows, tested = load(name, features)
    return select_features(rows[~tested], SEED).mask


@cache
def run(survey, variant, design, *, leak=False):
    rows, tested = load(*SURVEYS[survey])
    values = rows.values[:, chosen(*SURVEYS[survey])] if "G" in variant else rows.values
    truth = rows.labels == 1
    inputs = Encoder.fit(values[~tested], truth[~tested])(values)
    if leak:
        inputs, truth = oversample(inputs, truth, SEED)
        tested = assign_folds(truth, np.full(len(truth), ""), 4, SEED) == 0
    training = inputs[~tested], truth[~tested]
    if "MO" in variant and not leak:
        training = oversample(*training, SEED)
    trained = train_network(*training, design, SEED)
    logits = trained.model.predict(inputs[tested])[0, :, 0]
    return Run(metrics(truth[tested], logits, logits >= 0), trained.train_loss)


def ablation(design):
    names = (*SHOWN, "average_precision")
    runs = {(s, variant): run(s, variant, design) for s in SURVEYS for variant in VARIANTS}
    runs["HTRU 2", "GMO-SNN, SMOTE before the split"] = run("HTRU 2", "GMO-SNN", design, leak=True)
    print_table(
        ["survey", "method", *names],
        [(*key, *(f"{each.scores[name]:.4f}" for name in names)) for key, each in runs.items()],
    )


def kept_features():
    tables = {**SURVEYS, "HTRU 2, the 22 binned": ("htru2_binned30", THORNTON)}
    kept = {title: np.array(table[1])[chosen(*table)] for title, table in tables.items()}
    print_table(
        ["survey", "kept", "features"],
        [(t, f"{len(k)} of {len(tables[t][1])}", ", ".join(k)) for t, k in kept.items()],
    )


def sweeps(design):
    rows = []
    for setting, values in SWEEPS.items():
        for value in values:
            changed = replace(design, **{setting: value})
            f1 = [run(survey, "GMO-SNN", changed).scores["f1"] for survey in SURVEYS]
            rows.append((setting, str(value), *(f"{each:.3f}" for each in (*f1, np.mean(f1)))))
    print_table(["setting", "value", *(f"F1, {survey}" for survey in SURVEYS), "mean"], rows)


@plot_style()
def loss_curves(design, path):
    networks = {"SELU (SNN)": "selu", "ReLU": "relu", "sigmoid": "sigmoid"}
    losses = {
        name: run("HTRU 2", "SNN", replace(design, activation=activation)).loss
        for name, activation in networks.items()
    }
    epochs = [n for n in (1, 10, design.epochs) if n <= design.epochs]
    print_table(
        ["training loss on HTRU 2", *(f"epoch {n}" for n in epochs)],
        [(name, *(f"{loss[n - 1]:.4f}" for n in epochs)) for name, loss in losses.items()],
    )
    if path:
        figure = new_figure(6, 3.2)
        ax = figure.subplots()
        for name, loss in losses.items():
            ax.plot(np.arange(1, len(loss) + 1), loss, label=name)
        ax.set(xlabel="epoch", ylabel="training cross-entropy", ylim=(0, 0.2))
        ax.legend()
        figure.savefig(path, dpi=130)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=100)
    parser.add_argument("--sweep-epochs", type=int, default=10)
    parser.add_argument("--figure", type=Path, help="where to save the loss curves")
    options = parser.parse_args()
    kept_features()
    ablation(Design(epochs=options.epochs))
    loss_curves(Design(epochs=options.epochs), options.figure)
    sweeps(Design(epochs=options.sweep_epochs))
