"""Classes and outliers on real Gaia BP/RP spectra, beside the peers. About 40 s of CPU."""

import argparse

import numpy as np
from common import data_dir, print_table
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import balanced_accuracy_score, pairwise_distances_argmin, roc_auc_score
from sklearn.model_selection import StratifiedShuffleSplit
from xpysom import XPySom

from skysift import atlas
from skysift.spectra.xp_calibration import PSEUDO_WAVELENGTH, photometer_matrix


def load(name, *, without=()):
    with np.load(data_dir() / "rare" / f"{name}.npz") as bundle:
        return {key: bundle[key] for key in bundle.files if key not in without}


def rows(bundle, chosen):
    return {key: values[chosen] for key, values in bundle.items()}


def unit_norm(bundle):
    return bundle["coefficients"] / np.linalg.norm(bundle["coefficients"], axis=1, keepdims=True)


def peer_map(bundle, side):
    som = XPySom(side, side, 110, random_seed=0, xp=np)
    som.train(unit_norm(bundle), 10)
    return atlas_of_weights(som.get_weights())


def atlas_of_weights(weights):
    som = atlas.SOM(*weights.shape[:2])
    som.weights = weights.astype(np.float32)
    return som


def majority_vote(seen, unseen):
    som = peer_map(seen, 30)
    classes, index = np.unique(seen["label"], return_inverse=True)
    votes = np.zeros((900, len(classes)))
    np.add.at(votes, (som.predict(unit_norm(seen)), index), 1)
    used = votes.any(axis=1)
    nearest = pairwise_distances_argmin(unit_norm(unseen), som.weights.reshape(900, -1)[used])
    return classes[votes[used].argmax(axis=1)][nearest]


def forest(seen, unseen):
    model = RandomForestClassifier(class_weight="balanced", random_state=0)
    return model.fit(unit_norm(seen), seen["label"]).predict(unit_norm(unseen))


def ours(**options):
    return lambda seen, unseen: atlas.place(unseen, atlas.train(seen, jobs=1, **options)).label


def classes(methods, splits):
    labelled = load("xp_labelled", without=["errors"])
    splitter = StratifiedShuffleSplit(splits, test_size=0.3, random_state=0)
    pairs = [
        (rows(labelled, seen), rows(labelled, unseen))
        for seen, unseen in splitter.split(labelled["id"], labelled["label"])
    ]
    pairs.append((rows(labelled, ~labelled["is_test"]), rows(labelled, labelled["is_test"])))
    table = []
    for name, method in methods.items():
        *scores, untouched = (balanced_accuracy_score(p[1]["label"], method(*p)) for p in pairs)
        error = f"{np.std(scores) / np.sqrt(splits - 1):.3f}"
        table.append([name, float(np.mean(scores)), error, float(untouched)])
    headings = [f"balanced accuracy, {splits} splits", "standard error", "on the other 30%"]
    print_table(["method", *headings], table)


def representations(splits):
    labelled, scores = load("xp_labelled", without=["errors"]), {}
    for seed in range(splits):
        for one in atlas.evaluate(labelled, seed=seed, jobs=1).assessments:
            scores.setdefault(one.atlas.representation, []).append(one.balanced_accuracy)
    table = sorted(([name, float(np.mean(s))] for name, s in scores.items()), key=lambda r: -r[1])
    print_table(["representation", f"balanced accuracy, {splits} splits"], table)


def reddened(bundle, seed):
    """Stars behind dust of A_V from 0 to 3, with A ∝ λ^-1.3, at the same brightness at 650 nm."""
    import gaiaxpy

    extinction = np.random.default_rng(seed).uniform(0, 3, (len(bundle["id"]), 1))
    bands = []
    for band, own in zip(("bp", "rp"), np.hsplit(bundle["coefficients"], 2), strict=True):
        wavelength = np.linspace(*((330, 680) if band == "bp" else (630, 1050)), 100)
        place = gaiaxpy.wl_to_pwl(band, wavelength, release="dr3")
        seen = np.interp(PSEUDO_WAVELENGTH, np.sort(place), wavelength[np.argsort(place)])
        dimming = 10 ** (-0.4 * extinction * ((550 / seen) ** 1.3 - (550 / 650) ** 1.3))
        basis = photometer_matrix("dr3", band)
        bands.append(own + (own @ basis) * (dimming - 1) @ np.linalg.pinv(basis, rcond=0.01))
    return bundle | {"coefficients": np.hstack(bands)}


def outliers():
    field, labelled = load("xp_field"), load("xp_labelled")
    odd = rows(labelled, np.isin(labelled["label"], ["planetary_nebula", "symbiotic"]))
    seen, unseen = rows(field, ~field["is_test"]), rows(field, field["is_test"])

    def skysift_score(training, column="outlier_score", errors=True):
        def given(bundle):
            return {key: values for key, values in bundle.items() if errors or key != "errors"}

        trained = atlas.train(given(training), jobs=1)
        return lambda bundle: getattr(atlas.place(given(bundle), trained), column)

    def peer_score(training):
        som = peer_map(training, 10)
        weights = som.weights.reshape(100, -1)
        return lambda b: np.linalg.norm(unit_norm(b) - weights[som.predict(unit_norm(b))], axis=1)

    def auc(score, ordinary, odd=odd):
        scores = np.concatenate([score(ordinary), score(odd)])
        return float(roc_auc_score(np.arange(len(scores)) >= len(ordinary["id"]), scores))

    brightness = np.linalg.norm(unseen["coefficients"], axis=1)
    is_faint = brightness < np.quantile(brightness, 0.2)
    table = []
    for name, fit in {
        "outlier_score": skysift_score,
        "outlier_score, errors withheld": lambda stars: skysift_score(stars, errors=False),
        "distance": lambda stars: skysift_score(stars, "distance"),
        "distance on XPySom's 10 × 10 map": peer_score,
    }.items():
        clear, dusty = fit(seen), fit(reddened(seen, 0))
        strangest = np.argsort(-clear(unseen))[: len(is_faint) // 10]
        aucs = [auc(clear, unseen), *(auc(one, reddened(unseen, 1)) for one in (clear, dusty))]
        table.append([name, *aucs, f"{is_faint[strangest].mean():.0%}"])
    headings = ["AUC", "test stars reddened", "all field stars reddened"]
    print_table(["score", *headings, "of the strangest tenth, in the faintest fifth"], table)
    untouched = auc(skysift_score(seen), unseen, rows(odd, odd["is_test"]))
    print(f"AUC of outlier_score on the 30% that its design never saw: {untouched:.3f}")
    flagged = atlas.place(unseen, atlas.train(seen, jobs=1)).flag != ""
    print(f"Unseen field stars flagged: {flagged.mean():.1%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--representations", action="store_true", help="compare them instead")
    if parser.parse_args().representations:
        representations(3)
    else:
        methods = {
            "default": ours(),
            "--size 30": ours(size=30),
            "--unsupervised": ours(supervised=False),
            "XPySom 30 × 30, majority vote": majority_vote,
            "random forest": forest,
        }
        classes(methods, 10)
        outliers()
