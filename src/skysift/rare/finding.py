"""`find`: rank spectra by their probability of belonging to the rare class."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from astropy.table import Column, MaskedColumn, Table
from numpy.typing import NDArray

from skysift.core.batch import Batch, Outcome
from skysift.core.errors import InputError
from skysift.core.files import PathLike
from skysift.core.workers import Scheduler
from skysift.learn.calibration import logistic
from skysift.rare import binning, reading
from skysift.rare.decomposition import Decomposer, Fit
from skysift.rare.encoding import Gaia
from skysift.rare.identity import Catalogue, identify, objects_of
from skysift.rare.model import AnyModel, Classifier, stored_model
from skysift.rare.results import MAX_DRAWN, THRESHOLD, Evidence, Findings, tally
from skysift.spectra import Spectra
from skysift.spectra.inputs import spectra_batch

PREVALENCE = 0.001
"""About one SDSS spectrum in a thousand is of a white dwarf + main-sequence binary."""

RADIUS = 3.0

# The columns of a fit: unit, format and description.
_FIT_COLUMNS = {
    "teff": ("K", ".0f", "Temperature of the white dwarf"),
    "teff_err": ("K", ".0f", None),
    "logg": (None, ".2f", "Gravity of the white dwarf, log10 of cm/s2"),
    "logg_err": (None, ".2f", None),
    "teff_other": ("K", ".0f", "The other Balmer solution, if it fits nearly as well"),
    "logg_other": (None, ".2f", None),
    "subtype": (None, ".0f", "Of the companion: 0 is M0, -1 is K7"),
    "flux_ratio": (None, ".2f", "White dwarf over companion at 5700 Angstrom"),
    "chi2": (None, ".2f", "Per bin, for the two stars"),
    "delta_chi2": (None, ".0f", "How much worse one star fits"),
}


def find(
    inputs: object,
    *,
    model: AnyModel = None,
    prevalence: float = PREVALENCE,
    catalogue: PathLike | Table | None = None,
    radius: float = RADIUS,
    fit: bool = True,
    jobs: int | None = None,
    scheduler: Scheduler = None,
) -> Findings:
    """Rank spectra by their probability of being a white dwarf + M dwarf binary.

    Parameters
    ----------
    inputs
        Files, folders, bundles, `Spectra`, specutils objects, tables, or tuples
        `(wavelength, flux[, ivar])`.
    model
        One from `train`, to seek its class instead.
    prevalence
        The share of the class among spectra like these, which the probabilities assume.
    catalogue, radius
        Known objects, and the arcseconds within which a spectrum matches one.
    fit
        Whether to fit the two stars of each spectrum whose probability is over one half.
    """
    batch = plan_find(
        inputs, model=model, prevalence=prevalence, catalogue=catalogue, radius=radius, fit=fit
    )
    return gather(batch.run(jobs=jobs, scheduler=scheduler))


def plan_find(
    inputs: object,
    *,
    model: AnyModel = None,
    prevalence: float = PREVALENCE,
    catalogue: PathLike | Table | None = None,
    radius: float = RADIUS,
    fit: bool = True,
) -> Batch[Any, Findings]:
    """Describe the work of `find`, for the batch runner."""
    check_prevalence(prevalence)
    if not 0 < radius <= 3600:
        raise InputError(f"the radius is {radius:g}: give 0 to 3,600 arcseconds")
    stored = stored_model(model)
    classifier = Classifier.from_file(stored)
    known = None if catalogue is None else Catalogue.read(catalogue)
    settings = {"model": stored.hash, "target": classifier.target, "prevalence": prevalence}
    settings |= {"fit": fit} | ({"catalogue": known.hash, "radius": radius} if known else {})
    return spectra_batch(
        "rare find",
        inputs,
        Judge.of(classifier, prevalence, fit=fit),
        split=reading.split_source,
        read=partial(reading.read_source, expect_xp=isinstance(classifier.encoder, Gaia)),
        settings=settings,
        relate=partial(identify, catalogue=known, radius=radius),
        relate_on=("object_id", "ra", "dec"),
        rank_by="log_odds",
        tally=tally,
        kept_rows=MAX_DRAWN,
    )


def check_prevalence(prevalence: float) -> None:
    """Refuse a prevalence that is not a share."""
    if not 0 < prevalence < 1:
        raise InputError(f"the prevalence is {prevalence:g}: give a share, such as 0.001")


def gather(outcome: Outcome[Findings]) -> Findings:
    """Join the findings of all chunks."""
    evidence = [one for part in outcome.results for one in part.evidence]
    evidence.sort(key=lambda one: -np.nan_to_num(one.log_odds, nan=-np.inf))
    return replace(
        outcome.results[0], table=outcome.table, evidence=evidence, failures=outcome.failures
    )


@dataclass(frozen=True)
class Judge:
    """Scores and explains one chunk of spectra."""

    classifier: Classifier
    prevalence: float
    decomposer: Decomposer | None

    @classmethod
    def of(cls, classifier: Classifier, prevalence: float, *, fit: bool) -> "Judge":
        """Make one that fits its candidates if asked to, and if the model has a basis."""
        basis = classifier.basis
        return cls(classifier, prevalence, Decomposer(basis) if fit and basis else None)

    def __call__(self, batches: list[Any]) -> Findings:
        """Judge the spectra of any batches."""
        return self.judge(self.classifier.encoder.prepare(batches))

    def judge(self, spectra: reading.AnySpectra) -> Findings:
        """Judge spectra that the model's encoder has prepared."""
        model = self.classifier
        flag = model.encoder.flags(spectra)
        score, rival = model.scorer.judge(model.encoder.features(spectra))
        blank = flag == "no_coverage"
        log_odds = np.where(blank, np.nan, model.calibration.log_odds(score, self.prevalence))
        probability = logistic(log_odds)
        if isinstance(spectra, Spectra):
            rejected = (flag == "") & (probability <= THRESHOLD)
            flag = np.where(self._hidden_by_spikes(spectra, rejected), "spike", flag)

        table = Table(
            [
                Column(spectra.id, "id"),
                Column(probability, "probability", format=".3g"),
                Column(flag, "flag", description="Empty when the probability can be trusted"),
                Column(log_odds, "log_odds", format=".1f"),
                Column(
                    np.where(blank, "", np.array(model.classes)[rival]),
                    "otherwise",
                    description="The likeliest other class",
                ),
                Column(model.encoder.snr(spectra), "snr", format=".1f"),
            ],
            copy=False,
        )
        fits: dict[int, Fit] = {}
        if self.decomposer and isinstance(spectra, Spectra):
            rows = np.flatnonzero(probability > THRESHOLD)
            fits = dict(zip(rows.tolist(), self.decomposer.fit(spectra[rows]), strict=True))
            _add_fits(table, fits)
        for name, values in objects_of(spectra.columns, len(spectra)).items():
            angle = {} if name == "object_id" else {"unit": "deg", "format": ".5f"}
            table[name] = Column(values, **angle)

        # Every candidate is kept, and a few more, so that there is always something to show.
        best = np.argsort(-log_odds, kind="stable")[: max(np.sum(probability > THRESHOLD), 3)]
        wavelength, flux = model.encoder.curves(spectra)
        evidence = [
            Evidence(
                str(spectra.id[row]),
                float(probability[row]),
                float(log_odds[row]),
                str(flag[row]),
                wavelength,
                flux[row].copy(),
                fits.get(row),
            )
            for row in best.tolist()
        ]
        return Findings(model.target, self.prevalence, table, evidence)

    def _hidden_by_spikes(self, binned: Spectra, rejected: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Which of the `rejected` spectra would be accepted without their spikes.

        A spike may be a real emission line, so it earns a flag and never changes the probability.
        """
        model, spikes = self.classifier, binning.spikes(binned)
        hidden = rejected & spikes.any(axis=1)
        if hidden.any():
            mended = binning.without(binned[hidden], spikes[hidden])
            score, _ = model.scorer.judge(model.encoder.features(mended))
            passes = logistic(model.calibration.log_odds(score, self.prevalence)) > THRESHOLD
            hidden[np.flatnonzero(hidden)] = passes
        return hidden


def _add_fits(table: Table, fits: dict[int, Fit]) -> None:
    rows = list(fits)
    atmosphere = np.full(len(table), "", dtype="U2")
    atmosphere[rows] = [fit.atmosphere for fit in fits.values()]
    table["atmosphere"] = atmosphere
    for name, (unit, style, description) in _FIT_COLUMNS.items():
        values = np.full(len(table), np.nan, dtype=np.float32)
        values[rows] = [getattr(fit, name) for fit in fits.values()]
        table[name] = MaskedColumn(
            values, mask=np.isnan(values), unit=unit, format=style, description=description
        )
