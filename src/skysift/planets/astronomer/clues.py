"""What an astronomer checks before believing a signal, as numbers for the judge and the reasons."""

import math
from dataclasses import dataclass, fields

import numpy as np

from skysift.planets.astronomer.aliases import CIRCULAR, KEPLERIAN, Weighed
from skysift.planets.astronomer.indicators import IndexClues, Indicators
from skysift.planets.astronomer.loop import log_fap
from skysift.planets.model.epochs import median
from skysift.planets.model.evidence import NO_SIGNAL, orbit_waves, weigh
from skysift.planets.model.fit import Fit
from skysift.planets.model.kepler import (
    AMPLITUDE,
    FREQUENCY,
    LUNAR_MONTH,
    SHAPE_X,
    YEAR,
    eccentricity_and_omega,
)
from skysift.planets.model.noise import Noise
from skysift.planets.periodograms.false_alarm import baluev_log_fap, independent_frequencies
from skysift.planets.periodograms.fourier import FrequencyGrid
from skysift.planets.series import Floats

SIDEREAL = 1 + 1 / YEAR
"""Cycles per day of the sky's rotation."""
MONTHLY = 1 / LUNAR_MONTH


@dataclass(frozen=True)
class Strength:
    """How strong the signal is. Odds and probabilities are natural logarithms."""

    odds: float
    odds_with_own_outliers: float  # under the jitters and outliers of a fit without the signal
    odds_without_rotation: float  # under the noise models that have next to none
    odds_without_slow_noise: float
    white_significance: float  # minus the log false-alarm probability
    plain_significance: float  # the same, with nothing regressed on the activity indices
    snr: float
    eccentric_gain: float
    alias_odds: float
    alias_share: float
    amplitude_snr: float
    next_peak_odds: float
    was_added: float


@dataclass(frozen=True)
class Shape:
    """The orbit, and where it falls among the calendar's own rhythms, in cycles over the span."""

    log_period: float
    log_cycles: float
    log_amplitude: float
    log_observed_amplitude: float
    eccentricity: float
    log_period_blur: float
    phase_gap: float
    from_year: float
    from_half_year: float
    from_month: float
    from_day: float


@dataclass(frozen=True)
class Surroundings:
    """The data and the noise. Amplitudes are logs of m/s, or relative to the white noise."""

    log_epochs: float
    log_freedom_share: float
    log_span: float
    log_error: float
    log_white_noise: float
    instruments: float
    degree: float
    outlier_share: float
    rotation: float
    nightly: float
    slow: float
    log_rotation_period: float
    near_rotation: float  # the chance that rotation or a harmonic is near, given the signal
    rotation_instead: float  # the same without the signal, weighted by its amplitude
    slow_instead: float


@dataclass(frozen=True)
class Persistence:
    """Whether the signal is there throughout. Changes are in standard deviations."""

    change_by_halves: float
    change_by_fifths: float
    change_by_instrument: float
    weaker_half: float
    top_point_share: float
    top_three_share: float
    top_season_share: float
    log_supporting_points: float


@dataclass(frozen=True)
class Forest:
    """The residuals' power around the signal's. A planet leaves a clearing, and spots a forest."""

    log_height: float
    log_mean_nearby: float
    log_highest_nearby: float
    log_mean_around: float
    log_mean_at_harmonics: float
    log_highest_at_harmonics: float


@dataclass(frozen=True)
class Company:
    """The signal among the star's others. Distances are in cycles over the span."""

    others: float
    strongest_other_snr: float
    log_amplitude_ratio: float
    nearest_log_ratio: float
    from_harmonic: float
    from_sideband: float
    beside_long_orbit: float


@dataclass(frozen=True)
class Clues:
    """Everything that the judge sees of one signal."""

    strength: Strength
    shape: Shape
    surroundings: Surroundings
    persistence: Persistence
    forest: Forest
    company: Company
    indices: IndexClues

    def vector(self) -> Floats:
        """The judge's input, in the order of `CLUE_NAMES`, with large values compressed."""
        values = [value for group in vars(self).values() for value in vars(group).values()]
        compressed: Floats = np.arcsinh(np.clip(np.nan_to_num(values), -300, 300) / 2)
        return compressed


CLUE_NAMES = [
    clue.name
    for group in (Strength, Shape, Surroundings, Persistence, Forest, Company, IndexClues)
    for clue in fields(group)
]


def gather_clues(
    fit: Fit,
    number: int,
    weighed: Weighed,
    grid: FrequencyGrid,
    indicators: Indicators,
    *,
    next_peak_odds: float,
    was_added: bool,
) -> Clues:
    """Examine one orbit of a fit."""
    evidence, curve = weighed.evidence, fit.curve(number)
    waves, models = orbit_waves(fit, number), fit.noise.weights.bank.models
    absent = Noise(fit.noise.weights, evidence.best(NO_SIGNAL)[1])
    unexplained = fit.residual + curve - median(curve)
    sceptical = absent.retuned(unexplained, min(fit.freedom + 3, len(curve))).weights
    variance = fit.orbit_covariance(number)[AMPLITUDE, AMPLITUDE]
    strength = Strength(
        odds=weighed.log_odds,
        odds_with_own_outliers=weigh(fit, waves, weights=sceptical, without=number).log_bayes(1)
        + fit.log_occam(number),
        odds_without_rotation=_odds_among(weighed, models.rotation < 0.5),
        odds_without_slow_noise=_odds_among(weighed, models.slow < 0.3),
        white_significance=-log_fap(fit, evidence, KEPLERIAN, grid),
        plain_significance=_plain_significance(fit, curve, waves, grid),
        snr=evidence.snr(KEPLERIAN),
        eccentric_gain=evidence.log_bayes(KEPLERIAN) - evidence.log_bayes(CIRCULAR),
        alias_odds=max([rival.log_odds for rival in weighed.rivals] + [-30.0]),
        alias_share=1 - 1 / (1 + sum(math.exp(min(r.log_odds, 30)) for r in weighed.rivals)),
        amplitude_snr=abs(fit.orbits[number, AMPLITUDE]) / math.sqrt(max(variance, 1e-12)),
        next_peak_odds=next_peak_odds,
        was_added=float(was_added),
    )
    return Clues(
        strength,
        _shape(fit, number),
        _surroundings(fit, number, weighed),
        _persistence(fit, curve, waves),
        _forest(fit, number, weighed, grid),
        _company(fit, number),
        indicators.clues(fit, number),
    )


def _plain_significance(fit: Fit, curve: Floats, waves: Floats, grid: FrequencyGrid) -> float:
    weight = 1 / fit.noise.weights.relative
    rv = fit.residual + curve + fit.part(fit.activity_columns)
    columns = np.column_stack([fit.epochs.zero_points, fit.design[:, fit.drift_columns], waves, rv])
    # The last column of R holds the parts of the velocities along each earlier one, and the rest.
    parts = np.asarray(np.linalg.qr(columns * np.sqrt(weight)[:, None], mode="r"))[:, -1] ** 2
    power = parts[-3:-1].sum() / (parts[-3:].sum() + fit.noise.weights.floor)
    bandwidth = independent_frequencies(fit.epochs.time, weight, grid.last)
    return -baluev_log_fap(power, fit.freedom + 2, bandwidth)


def _odds_among(weighed: Weighed, chosen: np.typing.NDArray[np.bool_]) -> float:
    """The log odds if only some of the noise models were possible."""
    evidence = weighed.evidence
    part = evidence.log_posterior[: KEPLERIAN + 1][:, :, chosen].reshape(2, -1)
    top = part.max(axis=1)
    absent, present = top + np.log(np.exp(part - top[:, None]).sum(axis=1))
    return float(weighed.log_odds - evidence.log_bayes(KEPLERIAN) + present - absent)


def _forest(fit: Fit, number: int, weighed: Weighed, grid: FrequencyGrid) -> Forest:
    frequency, span = float(fit.orbits[number, FREQUENCY]), fit.epochs.span
    weight = 1 / fit.noise.weights.relative

    def band(multiple: float, share: float) -> Floats:
        middle = multiple * frequency
        power = weighed.residual_power[grid.band(middle, max(share * middle, 2 / span))]
        return power * fit.freedom / 2 if len(power) else np.ones(1)  # white noise gives about 1

    curve = fit.curve(number)
    own = float(np.cov(curve, aweights=weight) / (np.cov(fit.residual, aweights=weight) + 1e-12))
    near, harmonics = (
        band(1, 0.08),
        [band(multiple, 0.04) for multiple in (1 / 3, 1 / 2, 2 / 3, 3 / 2, 2, 3)],
    )
    return Forest(
        log_height=_log(own * fit.freedom / 2),
        log_mean_nearby=_log(near.mean()),
        log_highest_nearby=_log(near.max()),
        log_mean_around=_log(band(1, 0.4).mean()),
        log_mean_at_harmonics=_log(max(power.mean() for power in harmonics)),
        log_highest_at_harmonics=_log(max(power.max() for power in harmonics)),
    )


def _log(value: float) -> float:
    return math.log(max(value, 1e-9))


def _shape(fit: Fit, number: int) -> Shape:
    orbit, span = fit.orbits[number], fit.epochs.span
    frequency = float(orbit[FREQUENCY])
    phases = np.sort(frequency * fit.epochs.time % 1)
    daily = np.array([1, SIDEREAL, 2, 2 * SIDEREAL])
    return Shape(
        log_period=-math.log(frequency) - 4,
        log_cycles=math.log(frequency * span),
        log_amplitude=_log(abs(orbit[AMPLITUDE])),
        log_observed_amplitude=_log(math.sqrt(2) * fit.curve(number).std()),
        eccentricity=eccentricity_and_omega(*orbit[SHAPE_X:])[0],
        log_period_blur=_log(math.sqrt(fit.orbit_covariance(number)[FREQUENCY, FREQUENCY]) * span),
        phase_gap=float(np.diff(phases, append=phases[0] + 1).max()),
        from_year=_distance(frequency - 1 / YEAR, span),
        from_half_year=_distance(frequency - 2 / YEAR, span),
        from_month=_distance(frequency - MONTHLY, span),
        from_day=_distance(np.abs(frequency - daily).min(), span),
    )


def _distance(frequency: float, span: float) -> float:
    return min(abs(float(frequency)) * span, 8.0)


def _surroundings(fit: Fit, number: int, weighed: Weighed) -> Surroundings:
    epochs, weights = fit.epochs, fit.noise.weights
    models = weights.bank.models
    present = weighed.evidence.posterior(KEPLERIAN).sum(axis=0)
    absent = weighed.evidence.posterior(NO_SIGNAL).sum(axis=0)
    ratios = fit.orbits[number, FREQUENCY] * models.rotation_period / np.arange(1, 4)[:, None]
    near = np.exp(-0.5 * (np.log(ratios) / 0.1) ** 2).max(axis=0) * models.rotation
    return Surroundings(
        log_epochs=math.log(len(epochs) / 50),
        log_freedom_share=math.log(fit.freedom / len(epochs)),
        log_span=math.log(epochs.span / 2000),
        log_error=math.log(max(median(epochs.rv_err), 0.25)),
        log_white_noise=0.5 * math.log(fit.scale),
        instruments=min(epochs.zero_points.shape[1], 5),
        degree=fit.degree,
        outlier_share=float(np.mean(weights.inflation > 1.5)),
        rotation=present @ models.rotation,
        nightly=present @ models.nightly,
        slow=present @ models.slow,
        log_rotation_period=present @ np.log(models.rotation_period / 25),
        near_rotation=present @ near,
        rotation_instead=absent @ near,
        slow_instead=absent @ models.slow,
    )


def _persistence(fit: Fit, curve: Floats, waves: Floats) -> Persistence:
    epochs, relative = fit.epochs, fit.noise.weights.relative
    signal = curve - np.average(curve, weights=1 / relative)
    left = fit.noise.white_part(fit.residual)
    support = (
        signal * (signal + 2 * left) / relative
    )  # each point's share of the gain in chi-square
    total = max(float(support.sum()), 1e-9)
    ranked = np.sort(support)[::-1] / total
    seasons = ((epochs.time - epochs.time[0]) // min(YEAR, epochs.span / 4)).astype(int)
    information = signal**2 / relative + 1e-12
    information /= information.sum()

    # Parts are cut at equal shares of the information, so that each could show the signal.
    so_far = np.cumsum(information) - information / 2
    early, fifth = so_far < 0.5, (so_far * 5).astype(int)
    main = epochs.instrument == np.bincount(epochs.instrument, information).argmax()
    parts = np.column_stack([early, main, fifth[:, None] == np.arange(4)])
    split = (parts[:, :, None] * waves[:, None, :]).reshape(len(curve), -1)
    white = fit.noise.whiten(np.column_stack([split, fit.residual, signal]))
    gram = white.T @ white / fit.scale

    def change(columns: slice) -> float:
        """The gain in chi-square from letting amplitude and phase differ, less what is expected."""
        count = columns.stop - columns.start
        block, pull = gram[columns, columns], gram[-2, columns]
        gain = pull @ np.linalg.solve(block + (1e-6 * block.max() + 1e-12) * np.eye(count), pull)
        return float((gain - count / 2) / math.sqrt(count))

    halves = [float(signal[h] / relative[h] @ (signal + left)[h]) for h in (early, ~early)]
    return Persistence(
        change_by_halves=change(slice(0, 2)),
        change_by_instrument=change(slice(2, 4)),
        change_by_fifths=change(slice(4, 12)),
        weaker_half=min(halves) / max(sum(halves), 1e-9),
        top_point_share=ranked[0],
        top_three_share=ranked[:3].sum(),
        top_season_share=np.bincount(seasons, support).max() / total,
        log_supporting_points=-math.log(information @ information) - 2,
    )


def _company(fit: Fit, number: int) -> Company:
    span, own = fit.epochs.span, fit.orbits[number]
    others = [other for other in range(len(fit.held)) if other != number]
    if not others:
        return Company(0, 0, 0, 4, 8, 8, 0)
    frequency = fit.orbits[others, FREQUENCY]
    amplitude = np.array([fit.curve(other).std() for other in others]) + 1e-9
    strongest = int(amplitude.argmax())
    ratio = amplitude / (fit.curve(number).std() + 1e-9)
    stronger = frequency[ratio > 0.7][:, None]
    harmonics = np.abs(own[FREQUENCY] - stronger * [0.5, 2, 3, 4])
    beats = np.abs(own[FREQUENCY] + np.concatenate([stronger, -stronger]))
    sidebands = np.abs(beats - [1 / YEAR, MONTHLY, 1, SIDEREAL])
    return Company(
        others=len(others),
        strongest_other_snr=amplitude[strongest] * math.sqrt(len(fit.epochs) / fit.scale),
        log_amplitude_ratio=math.log(ratio[strongest]),
        nearest_log_ratio=min(np.abs(np.log(frequency / own[FREQUENCY])).min(), 4),
        from_harmonic=_distance(harmonics.min(initial=np.inf), span),
        from_sideband=_distance(sidebands.min(initial=np.inf), span),
        beside_long_orbit=math.log1p(ratio[frequency * span < 1.2].sum()),
    )
