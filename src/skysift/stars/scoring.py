"""Estimates beside the labels: the errors, overall and in ranges, and the labels in doubt."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from skysift.core.errors import InputError, note
from skysift.learn.metrics import coverage
from skysift.spectra import Spectra
from skysift.stars.labels import LABELS, NAMES, Floats
from skysift.stars.results import Estimates

if TYPE_CHECKING:
    from astropy.table import Table
    from matplotlib.axes import Axes

DOUBT_SIGMA = 6.0

_LEAST_DOUBT = np.array([200, 0.3, 0.2, 0.1])  # K and dex: smaller differences are not worth a look
_EDGES = {
    "snr": (10, 25, 50, 100),
    "teff": (4500, 5500, 7000, 9000),
    "logg": (2, 3.5),
    "feh": (-1.5, -0.5, 0),
}
_MEASURES = {
    "mae": "mean absolute error",
    "mean_error": "mean of estimate less label",
    "scatter": "standard deviation of estimate less label",
    "median_error": "median absolute error",
    "within_1_sigma": "share of the labels within the error bar",
}


def known_labels(batches: Sequence[Spectra]) -> Floats:
    """Return the labels in the spectra's columns, shaped (spectra, 4); NaN where unknown."""
    columns = []
    for label in LABELS:
        given = [batch.columns.get(label.name, np.full(len(batch), np.nan)) for batch in batches]
        if any(part.dtype.kind not in "fiu" for part in given):
            raise InputError(f"{label.name} must hold numbers, with NaN where it is unknown")
        values = np.concatenate(given).astype(np.float64)
        lowest, highest = label.possible
        if impossible := int(np.sum(wrong := (values < lowest) | (values > highest))):
            note(
                f"{impossible:,} values of {label.name}, such as {values[wrong][0]:g}, are not "
                f"between {lowest:g} and {highest:g} {label.unit}, and count as unknown"
            )
        columns.append(np.where(wrong, np.nan, values))
    return np.column_stack(columns)


@dataclass(frozen=True, eq=False)
class Evaluation:
    """Estimates, and the `truth` in K and dex (NaN where unknown). Flagged rows count too."""

    estimates: Estimates
    truth: Floats

    def __getitem__(self, rows: NDArray[np.bool_]) -> Evaluation:
        return Evaluation(self.estimates[rows], self.truth[rows])

    @property
    def residuals(self) -> Floats:
        """Estimate less label, shaped (spectra, labels)."""
        values = self.estimates.values
        return values - self.truth[:, : values.shape[1]]

    def summary(self) -> dict[str, dict[str, float]]:
        """Return the measures for each label that some spectra have."""
        summary = {}
        errors = self.estimates.errors
        for label, residual, error in zip(LABELS, self.residuals.T, errors.T, strict=False):
            if (known := np.isfinite(residual)).any():
                miss = residual[known]
                measures = abs(miss).mean(), miss.mean(), miss.std(), np.median(abs(miss))
                values = map(float, (*measures, coverage(miss, error[known])))
                summary[label.name] = {"n": len(miss)} | dict(zip(_MEASURES, values, strict=True))
        return summary

    def to_table(self) -> Table:
        """Return the measures for each label: on all spectra, by S/N, and by each parameter."""
        from astropy.table import Table

        rows = [
            (name, subset, *measures.values())
            for subset, chosen in self._subsets()
            for name, measures in self[chosen].summary().items()
        ]
        rows.sort(key=lambda row: NAMES.index(str(row[0])))
        table = Table(rows=rows, names=["label", "subset", "n", *_MEASURES])
        for name, description in _MEASURES.items():
            table[name].description, table[name].format = description, ".4g"
        table["within_1_sigma"].format = ".2f"
        return table

    def doubts(self) -> Table:
        """Return the labels that lie over six sigma from their estimates, the furthest first."""
        from astropy.table import Table

        estimates, miss = self.estimates, np.abs(self.residuals)
        sigma = miss / estimates.errors
        row, label = np.nonzero((sigma > DOUBT_SIGMA) & (miss > _LEAST_DOUBT[: miss.shape[1]]))
        table = Table(
            {
                "id": estimates.id[row],
                "label": np.array(NAMES)[label],
                "given": self.truth[row, label],
                "estimate": estimates.values[row, label],
                "error": estimates.errors[row, label],
                "sigma": sigma[row, label],
            }
        )
        for name in table.colnames[2:]:
            table[name].format = ".2f"
        return table[np.argsort(-table["sigma"], kind="stable")]

    def plot(self, ax: Axes | None = None, *, label: str = "teff") -> Axes:
        """Draw one label's residuals against its true value."""
        from skysift.stars.plots import plot_residuals

        return plot_residuals(self, label, ax)

    def _subsets(self) -> Iterator[tuple[str, NDArray[np.bool_]]]:
        yield "all", np.ones(len(self.truth), bool)
        quantities = [self.estimates.snr, *self.truth.T[:3]]
        for (name, edges), values in zip(_EDGES.items(), quantities, strict=True):
            yield f"{name} < {edges[0]}", values < edges[0]
            for low, high in pairwise(edges):
                yield f"{name} {low} to {high}", (values >= low) & (values < high)
            yield f"{name} >= {edges[-1]}", values >= edges[-1]
