"""Composites for measuring, made pixel by pixel and apart from the simulation that trains."""

import numpy as np
from astropy.table import Table
from rare_data import DATA, real, subtype, white_dwarf_models

from skysift.rare.binning import Grid, flags, pixel_snr
from skysift.rare.observing import extinction
from skysift.spectra import Spectra, log_grid, match_resolution, resample, to_grid

PIXELS = log_grid(3800, 9200)
AT_5700 = np.abs(PIXELS - 5700) < 60


def m_stars(split: str) -> Spectra:
    """The real M dwarfs of a split that have both arms and a S/N over 10."""
    names = ("rare/sdss_real", "rare/lamost_real", "rare/mdwarf_longslit_real")
    stars = to_grid([real(name, split) for name in names], PIXELS)
    binned = Grid().bin([stars])
    measured = np.isfinite(stars.flux[:, AT_5700]).mean(axis=1) > 0.5
    return stars[
        (subtype(stars) >= 0) & (flags(binned) == "") & (pixel_snr(binned) > 10) & measured
    ]


def composites(stars: Spectra, count: int, snr=(5, 50), *, any_model=False, seed=0) -> Spectra:
    """Sums of `stars` and held-out white-dwarf models, at flux ratios of 0.3 to 5 at 5,700 Å.

    Temperatures follow the catalogue's, and nine in ten are DA; with `any_model`, every held-out
    model is equally likely. Each is reddened, and gets a calibration error of about 5%.
    """
    rng = np.random.default_rng(seed)
    models = white_dwarf_models("test")
    sharp = Spectra.from_arrays(models.wavelength, models.flux, resolution=1e5)
    white = resample(match_resolution(sharp, 1900), PIXELS).flux
    teff, is_da = models.columns["teff"], models.columns["label"] == "DA"
    known = np.array(Table.read(DATA / "rare/wdms_catalogue.csv")["Teffwd"])
    wanted = rng.choice(known[known > 0], count)[:, None] * np.exp(rng.normal(0, 0.05, (count, 1)))
    wrong_kind = is_da != (rng.random((count, 1)) < 0.9)
    model = np.argmin(np.abs(np.log(wanted / teff)) + 10 * wrong_kind, axis=1)
    if any_model:
        model = rng.integers(len(models), size=count)

    star = rng.integers(len(stars), size=count)
    level = np.nanmean(stars.flux[:, AT_5700], axis=1, keepdims=True)
    ratio = np.exp(rng.uniform(np.log(0.3), np.log(5), (count, 1)))
    white = white / white[:, AT_5700].mean(axis=1, keepdims=True)
    flux = (stars.flux / level)[star] + ratio * white[model]

    position = np.linspace(-1, 1, len(PIXELS))
    calibration = np.polynomial.legendre.legval(position, rng.normal(0, 0.04, (4, count)))
    response = np.exp(calibration - 0.921 * rng.exponential(0.04, (count, 1)) * extinction(PIXELS))
    flux *= response
    with np.errstate(divide="ignore"):
        own = np.where(stars.ivar > 0, stars.ivar**-0.5 / level, np.nan)[star] * response

    # The star's own errors give the noise its run with wavelength; noise is added to reach the S/N.
    target = np.exp(rng.uniform(*np.log(snr), (count, 1)))
    sigma = own * np.maximum(np.nanmedian(flux / own, axis=1, keepdims=True) / target, 1)
    flux += np.sqrt(np.maximum(sigma**2 - own**2, 0)) * rng.standard_normal(flux.shape)
    columns = {name: models.columns[name][model] for name in ("teff", "logg")}
    columns |= {"is_da": is_da[model], "subtype": subtype(stars)[star], "ratio": ratio[:, 0]}
    columns |= {"m_star": star, "snr": target[:, 0], "label": np.full(count, "wdms")}
    return Spectra.from_arrays(PIXELS, flux, sigma**-2.0, columns=columns)
