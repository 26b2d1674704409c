"""The shipped model on objects and white-dwarf models kept out of training, beside `rbf`.

Also repeats the experiments of Wang et al. (2016). With a path as its argument, it draws their
two figures there. About one CPU minute.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from common import print_table

sys.path.insert(0, str(Path(__file__).parents[1] / "recipes"))

from rare_composites import PIXELS, composites, m_stars
from rare_data import REAL, bundle, real, subtype, templates
from rare_simulation import Survey

from skysift import rare
from skysift.core.figures import BLUE, ORANGE, new_figure, plot_style
from skysift.learn.calibration import logistic, threshold_for_false_rate
from skysift.learn.metrics import Ranking
from skysift.learn.perceptron import Perceptron
from skysift.learn.training import Schedule
from skysift.rare.binning import Grid, flags
from skysift.rare.decomposition import Decomposer
from skysift.rare.features import unit_flux
from skysift.rare.model import stored_model
from skysift.rare.network import train_network
from skysift.rare.rbf import train_rbf
from skysift.spectra import to_grid

GRID = Grid()
SHIPPED = rare.Classifier.from_file(stored_model(None))
PAPER_SAMPLE = 12_000
# In its source, this spectrum has lost its peaks beyond 8,080 Å. It counts in the main figures.
DAMAGED, DAMAGED_FROM = "Teegarden_kesseli2019", 8080
UNITS = (10, 20, 30, 60, 102, 200)


def paper_sample(split, seed):
    """As many simulated spectra as the paper had, and like its own, none that would be flagged."""
    spectra = Survey(split, SHIPPED.basis, seed).draw(2 * PAPER_SAMPLE)
    usable = np.flatnonzero(flags(spectra) == "")
    return spectra[np.random.default_rng(seed).choice(usable, PAPER_SAMPLE, replace=False)]


def log_odds(model, binned):
    return model.calibration.log_odds(model.scorer.judge(model.encoder.features(binned))[0], 0.001)


def completeness(models, binaries, others):
    rows = []
    for name, model in models.items():
        found, false = log_odds(model, binaries), log_odds(model, others)
        truth = np.arange(len(found) + len(false)) < len(found)
        threshold = threshold_for_false_rate(np.r_[found, false], truth, 0.001)
        shares = (np.mean(found > 0), np.mean(found < threshold))
        rows.append([name, *(f"{share:.2%}" for share in shares), f"{np.sum(false > 0)}"])
    print_table(["model", "above 0.5", "missed at 1 false in 1,000", "false above 0.5"], rows)


def decomposition(stars):
    binaries = GRID.bin([composites(stars, 1000, snr=(20, 20), seed=2)])
    fits, truth = Decomposer(SHIPPED.basis).fit(binaries), binaries.columns
    teff, error, subtype = np.array([(fit.teff, fit.teff_err, fit.subtype) for fit in fits]).T
    hot, late = np.abs(teff / truth["teff"] - 1) <= 0.1, np.abs(subtype - truth["subtype"]) <= 1
    shares = (hot, late, hot & late, np.abs(teff - truth["teff"]) <= error)
    print_table(
        ["Teff within 10%", "subtype within 1", "both", "Teff within its error"],
        [[f"{share.mean():.1%}" for share in shares]],
    )


def by_star(stars, binaries):
    found, rows = log_odds(SHIPPED, binaries) > 0, []
    for number, name in enumerate(stars.id):
        own = binaries.columns["m_star"] == number
        rows.append(
            [name, stars.columns["subclass"][number], int(own.sum()), int(np.sum(~found[own]))]
        )
    print_table(["M star", "type", "composites", "missed"], rows)


def shares_found(binaries, members):
    """The count and the share above 0.5 of some composites, then the share at each flux ratio."""
    found, faint = log_odds(SHIPPED, binaries) > 0, binaries.columns["ratio"] < 1
    groups = (members, members & faint, members & ~faint)
    return [int(members.sum()), *(f"{found[group].mean():.1%}" for group in groups)]


def late_companions(stars, binaries):
    """Tell the damage to the one late test star from the model's own weakness."""
    intact = stars.id[binaries.columns["m_star"]] != DAMAGED
    rows = [["the other test stars", *shares_found(binaries, intact)]]

    star, cut = stars[stars.id == DAMAGED], PIXELS > DAMAGED_FROM
    masked = replace(star, flux=np.where(cut, np.nan, star.flux), ivar=np.where(cut, 0, star.ivar))
    made = GRID.bin([composites(masked, 1000, seed=3)])
    rows.append([f"{DAMAGED}, masked", *shares_found(made, np.ones(len(made), dtype=bool))])

    stacks = to_grid([templates("train"), templates("validation")], PIXELS)
    stacks = stacks[(subtype(stacks) >= 0) & (stacks.coverage(3900, 9000) > 0.9)]
    made = GRID.bin([composites(stacks, 4000, seed=4)])
    for first, last in ((0, 3), (4, 5), (6, 7), (8, 9)):
        members = (made.columns["subtype"] >= first) & (made.columns["subtype"] <= last)
        rows.append([f"templates, M{first} to M{last}", *shares_found(made, members)])
    print_table(["companion", "composites", "above 0.5", "flux ratio 0.3-1", "1-5"], rows)


def paper_experiments(train, held_out, network, picture):
    """K-means against random centres, RBF against a perceptron, and the centres that fire."""
    x, y = unit_flux(train), train.columns["label"] == "wdms"
    x_test, y_test = unit_flux(held_out), held_out.columns["label"] == "wdms"

    def figures(score):
        return float(np.mean((logistic(score) - y_test) ** 2)), Ranking.of(y_test, score).auc

    errors = {
        random: [
            figures(train_rbf(x, y, 27, units=k, random_centres=random).judge(x_test)[0])[0]
            for k in UNITS
        ]
        for random in (False, True)
    }
    print_table(
        ["MSE with units", *UNITS], [["K-means", *errors[False]], ["random", *errors[True]]]
    )

    paper = train_rbf(x, y, 27)
    points, test_points = ((z - paper.mean) @ paper.components.T for z in (x, x_test))
    spread = points.std(axis=0)
    start = Perceptron.create([27, len(paper.centres), 2], activation="sigmoid")
    schedule = Schedule(epochs=100, learning_rate=0.02)
    perceptron = train_network(start, points / spread, 1 - y, np.ones((len(y), 1)), schedule)
    print_table(
        [f"27 components, {len(paper.centres)} units", "MSE", "AUC"],
        [
            ["RBF", *figures(paper.judge(x_test)[0])],
            ["perceptron", *figures(perceptron.judge(test_points / spread)[0])],
        ],
    )

    nearest = network.activations(x).argmax(axis=1)
    firing = [unit for unit in np.unique(nearest) if y[nearest == unit].mean() > 0.5]
    print(f"{len(firing)} of {len(network.centres)} centres are mostly binaries.\n")
    if picture:
        draw(errors, network.centre_spectra()[firing], picture)


@plot_style()
def draw(errors, centres, path):
    figure = new_figure(10, 3.2)
    left, right = figure.subplots(1, 2, width_ratios=[1, 2])
    left.semilogx(UNITS, errors[False], "o-", color=BLUE, label="K-means")
    left.semilogx(UNITS, errors[True], "o-", color=ORANGE, label="random")
    left.set(xlabel="units", ylabel="mean squared error", title="Choice of centres")
    left.legend()
    right.plot(GRID.wavelength, centres.T, linewidth=0.7)
    right.set(xlabel="wavelength (Å)", ylabel="flux", title="Centres that fire for binaries")
    figure.savefig(path, dpi=110)


if __name__ == "__main__":
    stars = m_stars("test")
    binaries = GRID.bin([composites(stars, 3000)])
    negatives = [real(name, "test") for name in REAL]
    others = GRID.bin(negatives)
    simulated = paper_sample("train", seed=5)
    models = {"default": SHIPPED, "rbf": rare.train(simulated, method="rbf", jobs=1)}
    network = models["rbf"].scorer
    print(f"rbf chose {len(network.components)} components and {len(network.centres)} units.")
    print(f"{len(stars)} M stars of types {stars.columns['subclass']}; {len(others)} others.\n")
    completeness(models, binaries, others)
    print("Against the others that have no flag, as `rbf` was trained on none that has:\n")
    completeness(models, binaries, others[flags(others) == ""])
    print("With every held-out white-dwarf model equally likely:\n")
    completeness(models, GRID.bin([composites(stars, 3000, any_model=True, seed=1)]), others)
    by_star(stars, binaries)
    late_companions(stars, binaries)

    table = rare.evaluate([*negatives, bundle("rare/wdms_real")], jobs=1)
    print_table(table.to_table().colnames, [list(row) for row in table.to_table()])
    print(table.spectra[table.is_target], end="\n\n")
    decomposition(stars)
    print(f"Without {DAMAGED}:\n")
    decomposition(stars[stars.id != DAMAGED])
    held_out = paper_sample("validation", seed=6)
    paper_experiments(simulated, held_out, network, sys.argv[1:] and sys.argv[1])
