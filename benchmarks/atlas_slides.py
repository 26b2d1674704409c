"""The experiment of Arcay et al., simulated: four classes on maps of BP's first approximation.

Optical templates and SDSS spectra are redshifted, reddened, passed through BP's response,
dispersion and a Gaussian blur, and given noise. A parent spectrum serves training or testing,
never both. About 15 s of CPU.
"""

import argparse

import numpy as np
from common import data_dir, print_table
from sklearn.metrics import recall_score

from skysift import atlas
from skysift.core.figures import new_figure, plot_style
from skysift.spectra.xp_calibration import PSEUDO_WAVELENGTH, photometer_matrix

WAVELENGTH = np.arange(330.0, 690.0)  # nm
BLUE_END = 385.0  # Most parents start here, so all are flat below it: coverage tells no class.
CLASSES = ("star", "physical binary", "quasar", "galaxy")


def bp_matrix():
    """Flux at WAVELENGTH × this matrix is BP's spectrum at PSEUDO_WAVELENGTH."""
    folder = data_dir() / "rare" / "xp_instrument"
    response, place = (
        np.interp(WAVELENGTH, *np.loadtxt(folder / f"bpC03_v375wi_{name}.csv", delimiter=","))
        for name in ("response", "dispersion")
    )
    blur = np.exp(-0.5 * ((PSEUDO_WAVELENGTH - place[:, None]) / 0.8) ** 2)
    return (WAVELENGTH * response)[:, None] * blur


def parents(name, labels, testing):
    """Spectra as (wavelength in nm, flux), binned by ten pixels; every third object is a test."""
    with np.load(data_dir() / "rare" / f"{name}.npz") as file:
        bundle = dict(file)
    objects = np.unique(bundle.get("object_id", bundle["id"]), return_inverse=True)[1]
    chosen = np.isin(bundle["label"], labels) & ((objects % 3 == 0) == testing)
    weights = bundle.get("ivar", np.isfinite(bundle["flux"]).astype(float))
    starts = np.arange(0, len(bundle["wavelength"]) - 10, 10)
    found = []
    for flux, weight in zip(np.nan_to_num(bundle["flux"][chosen]), weights[chosen], strict=True):
        total, summed = (np.add.reduceat(part, starts) for part in (weight, weight * flux))
        good = total > 0
        if good.sum() > 100 and np.median(summed[good] / total[good]) > 0:
            found.append((bundle["wavelength"][starts + 5][good] / 10, summed[good] / total[good]))
    return found


def simulate(per_class, *, testing):
    random = np.random.default_rng(int(testing))
    stars = parents("star_templates", ["other_star", "m_star", "white_dwarf"], testing)
    galaxies = parents("sdss_real", ["galaxy"], testing)
    quasars = parents("sdss_real", ["quasar"], testing)
    archetypes = parents("quasar_templates_restframe", ["quasar", "quasar_bal"], testing)

    def draw(pool, redshift=0.0):
        wavelength, flux = pool[random.integers(len(pool))]
        seen = np.interp(np.maximum(WAVELENGTH, BLUE_END) / (1 + redshift), wavelength, flux)
        return seen / np.abs(seen).mean()

    def quasar():
        if random.random() < 0.5:
            return draw(archetypes, random.uniform(0.2, 3.5))
        return draw(quasars, random.uniform(-0.03, 0.03))

    makers = [
        lambda: draw(stars),
        lambda: draw(stars) + random.uniform(0.2, 1) * draw(stars),
        quasar,
        lambda: draw(galaxies, random.uniform(-0.03, 0.03)),
    ]
    flux = np.array([make() for make in makers for _ in range(per_class)])
    flux *= 10 ** (-0.4 * random.uniform(0, 0.5, (len(flux), 1)) * (550 / WAVELENGTH) ** 1.3)
    bp = flux @ bp_matrix() @ np.linalg.pinv(photometer_matrix("dr3", "bp"), rcond=0.01)
    # As in real field stars, each coefficient's error is 0.1% to 1% of BP's norm.
    errors = np.linalg.norm(bp, axis=1)[:, None] * 10 ** random.uniform(-3, -2, (len(bp), 1))
    errors = np.broadcast_to(errors, bp.shape)
    no_rp = np.full(bp.shape, np.nan)
    return {
        "coefficients": np.hstack([random.normal(bp, errors), no_rp]),
        "errors": np.hstack([errors, no_rp]),
        "label": np.repeat(CLASSES, per_class),
    }


@plot_style()
def main(picture):
    seen, unseen = simulate(3000, testing=False), simulate(1000, testing=True)
    slides = {"representation": "wavelet-a1", "method": "online", "supervised": False}
    figure = new_figure(10, 7.5)
    panels = iter(figure.subplots(2, 2, width_ratios=[1, 0.9]))
    table = []
    for name, options in {"as on the slides": slides, "defaults": {}}.items():
        for side in (10, 50):
            trained = atlas.train(seen, size=side, band="bp", jobs=1, **options)
            given = atlas.place(unseen, trained).label
            recalls = recall_score(unseen["label"], given, labels=CLASSES, average=None)
            table.append(
                [name, f"{side} × {side}", *(f"{r:.0%}" for r in (*recalls, recalls.mean()))]
            )
            if options:
                left, right = next(panels)
                trained.plot(left).set_title(f"Simulated A1/BP, {side} × {side}")
                atlas.evaluate(unseen, trained).plot(right)
    print_table(["simulated BP", "map", *CLASSES, "mean"], table)
    if picture:
        figure.savefig(picture, dpi=90)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--picture", help="write the class maps and confusion matrices here")
    main(parser.parse_args().picture)
