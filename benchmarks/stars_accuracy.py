"""The shipped stellar models on real stars that they were not trained on.

With --cool, train instead on LAMOST stars below 7,000 K and 3,900-5,700 Å, as The Cannon was.
"""

import argparse
from collections import Counter
from dataclasses import replace
from itertools import combinations

import numpy as np
from common import data_dir, print_table

from skysift import stars
from skysift.spectra import read_bundle

BASIC = ("teff", "logg", "feh")
HEADINGS = ["test stars", "n", "mean absolute", "median absolute", "mean", "scatter", "within 1σ"]


def bundle(name, folder="stars"):
    return read_bundle(data_dir() / folder / f"{name}.npz")


def held_out(name, coolest=0, hottest=np.inf):
    spectra = bundle(name)
    teff = spectra.columns["teff"]
    labelled = np.isfinite([spectra.columns[label] for label in BASIC]).all(axis=0)
    return spectra[spectra.columns["is_test"] & labelled & (teff >= coolest) & (teff < hottest)]


def on_bin_middles(stacks):
    """The stacks are labelled with the upper edges of 0.5 dex bins of [Fe/H]."""
    return replace(stacks, columns=stacks.columns | {"feh": stacks.columns["feh"] - 0.25})


def triple(values):
    return "{:.0f} / {:.3f} / {:.3f}".format(*values)


def shares(values):
    return " / ".join(f"{value:.0%}" for value in values)


def scores(title, spectra, model):
    evaluation = stars.evaluate(spectra, model=model, jobs=1)
    summary = evaluation.summary()

    def measure(name):
        return [summary[label][name] for label in BASIC]

    errors = (triple(measure(name)) for name in ("mae", "median_error", "mean_error", "scatter"))
    flagged = f"{np.mean(evaluation.estimates.flag != ''):.1%}"
    return [title, len(spectra), *errors, shares(measure("within_1_sigma")), flagged]


def accuracy(model):
    sets = {
        "LAMOST DR10 below 7,000 K": held_out("lamost_dr10_test", 0, 7000),
        "LAMOST DR10, all": held_out("lamost_dr10_test"),
        "MILES, 4,000-8,000 K": held_out("miles", 4000, 8000.5),
        "SDSS stacks": held_out("sdss_stacks"),
        "SDSS stacks, against the bins' middles": on_bin_middles(held_out("sdss_stacks")),
        "STELIB, 4,000-8,000 K": held_out("stelib", 4000, 8000.5),
        "LAMOST DR1 (none trained on)": bundle("lamost_dr1"),
    }
    print_table([*HEADINGS, "flagged"], [scores(*item, model) for item in sets.items()])


def repeats(model):
    spectra = bundle("lamost_dr8_repeats")
    found, star = stars.estimate(spectra, model=model, jobs=1), spectra.columns["star"]
    pairs = [pair for pair in combinations(range(len(star)), 2) if star[pair[0]] == star[pair[1]]]
    first, second = np.transpose(pairs)
    apart = np.abs(found.values[first] - found.values[second])
    agree = apart <= np.hypot(found.errors[first], found.errors[second])
    row = [len(pairs), triple(np.median(apart, axis=0)), shares(agree.mean(axis=0))]
    print_table(["pairs of repeats", "median difference", "within their joint 1σ"], [row])


def other_objects(model):
    flags = {}
    for name in ("sdss_real", "lamost_real", "white_dwarfs_real"):
        spectra = bundle(name, "rare")
        found = stars.estimate(spectra, model=model, jobs=1)
        for label, flag in zip(spectra.columns["label"], found.flag, strict=True):
            flags.setdefault(str(label), Counter())[flag.partition(" (")[0] or "none"] += 1
    rows = [
        [label, flags[label].total(), ", ".join(f"{k} {n}" for k, n in flags[label].most_common())]
        for label in ("galaxy", "quasar", "white_dwarf", "hot_subdwarf", "sky", "other_star")
    ]
    print_table(["objects", "n", "flags"], rows)


def real_rvs():
    formats = data_dir() / "stars" / "formats"
    found = stars.estimate([formats / "wcs_other" / "sun-845-875.fits", formats / "gaia_rvs"])
    rows = [
        [name, *(f"{v:.4g} ± {e:.2g}" for v, e in zip(values.round(2), errors, strict=True)), flag]
        for name, values, errors, flag in zip(
            found.id, found.values, found.errors, found.flag, strict=True
        )
    ]
    print_table(["spectrum", "Teff", "log g", "[Fe/H]", "[α/Fe]", "flag"], rows)


def like_the_cannon():
    def blue(spectra):
        kept = (spectra.wavelength > 3900) & (spectra.wavelength < 5700)
        cut = {"flux": spectra.flux[:, kept], "ivar": spectra.ivar[:, kept], "resolution": None}
        return replace(spectra, wavelength=spectra.wavelength[kept], **cut)

    train = bundle("lamost_dr10_train")
    model = stars.train(blue(train[train.columns["teff"] < 7000]), jobs=1).model
    row = scores("LAMOST DR10 below 7,000 K", blue(held_out("lamost_dr10_test", 0, 7000)), model)
    print_table([*HEADINGS, "flagged"], [row])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cool", action="store_true")
    if parser.parse_args().cool:
        like_the_cannon()
        return
    accuracy("optical")
    repeats("optical")
    other_objects("optical")
    real_rvs()


if __name__ == "__main__":
    main()
