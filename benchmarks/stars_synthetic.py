"""Each method trained on a synthetic grid's own split, and scored on the rest.

python benchmarks/stars_synthetic.py optical [METHOD...]    (ensemble, sae)
python benchmarks/stars_synthetic.py rvs [METHOD...]        (shipped, ensemble, routed, plain,
                                                             plain-free, svr, limit, limit-free)

The "-free" ones are not told the level of the true continuum, which no observation gives.
"""

import argparse
import time
from dataclasses import replace

import numpy as np
from common import data_dir, print_table

from skysift import stars
from skysift.spectra import Spectra, normalise, read_bundle
from skysift.stars.emulator import Emulator
from skysift.stars.examples import Effort, Examples
from skysift.stars.labels import LABELS, from_scaled, to_scaled
from skysift.stars.preparation import Lines
from skysift.stars.scoring import known_labels
from skysift.stars.specialist import Specialist

SNRS = (10, 25, 50, 100)
GAIA_PIXELS = 2401
LOWEST, HIGHEST = np.array([4000, 1, -2.5, -0.2]), np.array([8000, 5, 0.5, 0.6])


def split(name):
    grid = read_bundle(data_dir() / "stars" / f"synthetic_{name}.npz")
    if name == "rvs":
        flux = grid.flux[:, :GAIA_PIXELS]
        grid = Spectra.from_arrays(
            grid.wavelength[:GAIA_PIXELS],
            flux,
            np.full(flux.shape, 1000.0**2),
            id=grid.id,
            resolution=11_500,
            columns=grid.columns,
        )
    return grid[~grid.columns["is_test"]], grid[grid.columns["is_test"]]


def noisy(spectra, snr, seed):
    """Add noise of 1/`snr` of the continuum to each pixel; `snr` may be a column."""
    noise = np.random.default_rng(seed).standard_normal(spectra.flux.shape) / snr
    ivar = np.broadcast_to(np.square(snr), noise.shape).astype(np.float32)
    return replace(spectra, flux=(spectra.flux + noise).astype(np.float32), ivar=ivar)


def by_skysift(method, train, tests, effort):
    model = "rvs"
    if method != "shipped":
        training = stars.train(train, method=method, effort=effort, jobs=1)
        model = training.model
        if training.choices is not None:
            print_table(training.choices.colnames, [list(row) for row in training.choices])
    results = [stars.estimate(test, model=model, jobs=1) for test in tests]
    return [(result.values, result.errors) for result in results]


def by_plain_perceptron(train, tests, effort, *, level_known):
    """Train the routed method's perceptron on raw flux of every S/N, with as many examples."""
    random = np.random.default_rng(0)
    copies = train[random.integers(len(train), size=round(48_000 * effort))]
    snr = np.exp(random.uniform(np.log(5), np.log(190), (len(copies), 1)))

    def features(spectra):
        flux = spectra.flux[:, :2400].reshape(len(spectra), -1, 3).mean(axis=2)
        return flux if level_known else flux / flux.mean(axis=1, keepdims=True)

    inputs, labels = features(noisy(copies, snr, 1)), to_scaled(known_labels([copies]))
    network = Specialist.create(inputs, labels, 0).trained(inputs, labels, 45, Effort())
    scaled = [network(features(test)).astype(float) for test in tests]
    return [(from_scaled(labels, labels)[0], None) for labels in scaled]


def by_svr(train, tests):
    """Fit 40 components and an RBF regressor for each label, tuned at each S/N."""
    from sklearn.decomposition import PCA
    from sklearn.model_selection import GridSearchCV, ShuffleSplit
    from sklearn.svm import SVR

    truth = known_labels([train])
    middle, spread = truth.mean(axis=0), truth.std(axis=0)
    for snr, test in zip(SNRS, tests, strict=True):
        rows, asked = (normalise(s, 50, passes=1).flux for s in (noisy(train, snr, 1), test))
        pca = PCA(40, random_state=0).fit(rows)
        unit = np.sqrt(pca.explained_variance_.sum())
        search = GridSearchCV(
            SVR(epsilon=0.03),
            {"C": [3, 30, 300], "gamma": [0.1, 0.5, 2.5]},
            scoring="neg_mean_absolute_error",
            cv=ShuffleSplit(1, test_size=0.25, random_state=0),
        )
        scores, asked = pca.transform(rows) / unit, pca.transform(asked) / unit
        columns = [search.fit(scores, y).predict(asked) for y in ((truth - middle) / spread).T]
        yield np.transpose(columns) * spread + middle, None


def by_posterior(train, clean, tests, *, level_known, steps=1200):
    """Find each posterior's median by Metropolis sampling on an emulator of the flux.

    This knows the velocity, the resolution, the prior and the shape of the continuum. Each chain
    starts at the truth, which is an exact draw from its posterior.
    """
    one_library = np.zeros(len(train), int)
    lines = Lines(train.flux - 1, train.ivar, train.flux)
    examples = Examples(lines, to_scaled(known_labels([train])), one_library, one_library)
    emulator = Emulator.fit(examples, 1)
    # All spectra lie in the span of a constant and the components, so work in that.
    axes = np.linalg.qr(np.vstack([np.ones(GAIA_PIXELS), emulator.components]).T)[0]
    emulator = replace(emulator, components=emulator.components @ axes)

    def emulate(values):
        return emulator(to_scaled(values), one_library[: len(values)]) + axes.sum(axis=0)

    def unexplained(residual, model):
        if level_known:
            return residual
        unit = model / np.linalg.norm(model, axis=-1, keepdims=True)
        return residual - unit * np.sum(unit * residual, axis=-1, keepdims=True)

    truth, width, random = known_labels([clean]), HIGHEST - LOWEST, np.random.default_rng(0)
    exact = emulate(truth)
    slopes = np.stack([emulate(truth + 0.01 * d) - exact for d in np.diag(width)], axis=1) / 0.01
    slopes = unexplained(slopes, exact[:, None])
    for snr, test in zip(SNRS, tests, strict=True):
        seen = exact + (test.flux - clean.flux) @ axes
        stride = np.linalg.cholesky(np.linalg.inv(slopes @ slopes.mT * snr**2 + 12 * np.eye(4)))
        here, chain = truth, []
        cost = np.sum(unexplained(seen - exact, exact) ** 2, axis=1) * snr**2 / 2
        for _ in range(steps):
            jump = random.normal(size=(len(here), 4, 1)) * random.choice([0.5, 1, 1.5])
            there = here + (stride @ jump)[..., 0] * width
            model = emulate(there.clip(LOWEST, HIGHEST))
            new = np.sum(unexplained(seen - model, model) ** 2, axis=1) * snr**2 / 2
            inside = ((there >= LOWEST) & (there <= HIGHEST)).all(axis=1)
            taken = inside & (new - cost < random.exponential(1, len(new)))
            here, cost = np.where(taken[:, None], there, here), np.where(taken, new, cost)
            chain.append(here)
        yield np.median(chain[steps // 6 :], axis=0), None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("grid", choices=["optical", "rvs"])
    parser.add_argument("methods", nargs="*")
    parser.add_argument("--effort", type=float, default=1.0)
    options = parser.parse_args()
    train, test = split(options.grid)
    others = {
        "plain": lambda: by_plain_perceptron(train, tests, options.effort, level_known=True),
        "plain-free": lambda: by_plain_perceptron(train, tests, options.effort, level_known=False),
        "svr": lambda: by_svr(train, tests),
        "limit": lambda: by_posterior(train, test, tests, level_known=True),
        "limit-free": lambda: by_posterior(train, test, tests, level_known=False),
    }
    if options.grid == "optical":
        snrs, tests, methods = ["noiseless"], [test], ["ensemble", "sae"]
    else:
        snrs, tests = SNRS, [noisy(test, snr, snr) for snr in SNRS]
        methods = ["shipped", "ensemble", "routed", *others]
    for method in options.methods or methods:
        start = time.process_time()
        if method in others:
            results = list(others[method]())
        else:
            results = by_skysift(method, train, tests, options.effort)
        print(f"{method}: {len(test)} test spectra, {time.process_time() - start:.0f} s of CPU\n")
        rows = []
        for snr, (values, errors) in zip(snrs, results, strict=True):
            miss = np.abs(values - known_labels([test]))
            held = [] if errors is None else (miss <= errors).mean(axis=0)
            rows.append([snr, *miss.mean(axis=0), " / ".join(f"{share:.0%}" for share in held)])
        print_table(["S/N", *(label.title for label in LABELS), "within 1σ"], rows)


if __name__ == "__main__":
    main()
