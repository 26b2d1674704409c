"""From probabilities to a verdict, and its reason in an astronomer's words."""

import math
from dataclasses import replace

import numpy as np

from skysift.planets.astronomer.examine import Examination, Suspect, restates_the_drift
from skysift.planets.astronomer.indicators import index_name
from skysift.planets.judging.judge import Cause
from skysift.planets.judging.jumps import better_jump
from skysift.planets.judging.signal import Signal, Verdict
from skysift.planets.model.fit import Fit
from skysift.planets.model.kepler import LUNAR_MONTH, YEAR, minimum_mass
from skysift.planets.model.least_squares import FREE
from skysift.planets.series import Floats

SECURE, LIKELY = 0.8, 0.3
"""The probability for a planet; and for a candidate, if no other cause is likelier."""

BINARY_MASS = 30.0  # Jupiter masses
_INSIGNIFICANT = 0.01  # the false-alarm probability above which a rejected peak needs no cause
_BEYOND_NOISE = 8.0  # standard deviations
# Of simulated signals below these log odds with such a peak in an index, a quarter are planets.
_STRONG, _CLEAR_INDEX_PEAK = 8.0, 12.0
_SLOWEST_ROTATION = 250.0  # days
_STRONGEST_CYCLE = 15.0  # m/s


def neural_verdict(
    signal: Signal, suspect: Suspect, examination: Examination, causes: Floats
) -> Signal:
    """Judge a signal by the probability of each `Cause`."""
    causes = _restrained(causes, signal, suspect)
    p_planet = float(causes[Cause.COMPANION])
    signal = replace(signal, p_planet=p_planet)
    evidence = f"K is {signal.k / max(signal.k_err, 1e-12):.0f} sigma above the star's noise"
    if suspect.fit.held[suspect.number] != FREE:
        return _known(signal, examination)
    if restates_the_drift(suspect, examination):
        return _ruled(signal, Verdict.NOISE, "highest peak left; the drift explains it as well")
    likeliest = p_planet >= max(LIKELY, *causes[1:])
    if likeliest or (p_planet >= LIKELY / 2 and p_planet + causes[Cause.ALIAS] >= 2 * LIKELY):
        if (date := better_jump(suspect.fit, suspect.number)) is not None:
            reason = f"a jump in zero point near {date:.0f} fits as well; label the two sides"
            return _ruled(
                replace(signal, p_planet=min(p_planet, LIKELY)), Verdict.SYSTEMATIC, reason
            )
        doubt = "" if p_planet >= SECURE else _doubt(signal, suspect, examination, causes)
        return _companion(signal, suspect, examination, evidence, doubt)
    others = [Cause.ACTIVITY, Cause.SYSTEMATIC, Cause.NOISE, Cause.ALIAS]
    cause = others[int(causes[others].argmax())]
    in_an_index = cause == Cause.ACTIVITY and suspect.clues.indices.index_peak > _CLEAR_INDEX_PEAK
    if signal.fap > _INSIGNIFICANT and not suspect.was_added and not in_an_index:
        return _ruled(
            signal, Verdict.NOISE, f"highest peak left, not significant (FAP {signal.fap:.2g})"
        )
    verdict = {Cause.ACTIVITY: Verdict.ACTIVITY, Cause.SYSTEMATIC: Verdict.SYSTEMATIC}.get(cause)
    return _ruled(signal, verdict or Verdict.NOISE, _explain(cause, signal, suspect, examination))


def _restrained(causes: Floats, signal: Signal, suspect: Suspect) -> Floats:
    """Cap the network in two corners that training hardly visits, and where the answer is plain."""
    strength = suspect.clues.strength
    in_an_index = suspect.clues.indices.index_peak > _CLEAR_INDEX_PEAK
    like_rotation = in_an_index and signal.period < _SLOWEST_ROTATION and strength.odds < _STRONG
    caps = {Cause.ALIAS: 1 - strength.alias_share, Cause.ACTIVITY: LIKELY if like_rotation else 1.0}
    causes = causes.copy()
    for cause, cap in caps.items():
        excess = max(causes[Cause.COMPANION] - cap, 0.0)
        causes[[Cause.COMPANION, cause]] += [-excess, excess]
    return causes


def classical_verdict(signal: Signal, suspect: Suspect, examination: Examination) -> Signal:
    """Judge a signal by its false-alarm probability alone, which let it into the fit or not."""
    signal = replace(signal, p_planet=1 - signal.fap)
    if suspect.fit.held[suspect.number] != FREE:
        return _known(signal, examination)
    if suspect.was_added:
        return _companion(signal, suspect, examination, f"FAP {signal.fap:.2g}", "")
    return _ruled(signal, Verdict.NOISE, f"highest peak left (FAP {signal.fap:.2g})")


def drift(fit: Fit) -> Signal:
    """The row for a fit's slope and curvature. It has no period, so no probability of one."""
    columns = fit.drift_columns
    value, covariance = fit.parameters[columns], fit.covariance[columns, columns]
    per_year = 2 * YEAR / fit.epochs.span
    slope, slope_err = value[0] * per_year, math.sqrt(covariance[0, 0]) * per_year
    chi_square = float(value @ np.linalg.solve(covariance, value))
    bend = ", and curving" if fit.degree == 2 else ""
    return Signal(
        slope=slope,
        slope_err=slope_err,
        fap=math.exp(-chi_square / 2) if bend else math.erfc(math.sqrt(chi_square / 2)),
        verdict=Verdict.TREND,
        reason=f"longer than the data: a drift of {slope:+.3g} m/s a year{bend}",
        in_model=True,
    )


def _ruled(signal: Signal, verdict: Verdict, reason: str) -> Signal:
    return replace(signal, verdict=verdict, reason=reason)


def _known(signal: Signal, examination: Examination) -> Signal:
    signal, sigmas = replace(signal, p_planet=1.0, aliases=()), signal.k / max(signal.k_err, 1e-12)
    if sigmas <= -3:
        reason = "known planet, but the velocities are in antiphase: check the transit time"
        return _ruled(replace(signal, k_upper=math.nan), Verdict.PLANET, reason)
    seen = (
        f"detected at {sigmas:.1f} sigma" if sigmas >= 3 else f"K < {signal.k_upper:.3g} m/s (95%)"
    )
    seen += "; the velocities prefer this period to the one given" if signal.period_err else ""
    mass = minimum_mass(signal.period, signal.k, signal.ecc, examination.series.stellar_mass or 1.0)
    if sigmas >= 3 and mass > BINARY_MASS:
        return _ruled(
            signal, Verdict.BINARY, f"known companion of {mass:.0f} Jupiter masses; {seen}"
        )
    return _ruled(signal, Verdict.PLANET, f"known planet; {seen}")


def _companion(
    signal: Signal, suspect: Suspect, examination: Examination, evidence: str, doubt: str
) -> Signal:
    span, stellar_mass = suspect.fit.epochs.span, examination.series.stellar_mass
    unfinished = signal.period > span
    measured = signal.period < 1.5 * span and signal.period_err < 0.2 * signal.period
    if unfinished and not measured:  # only the swing that was seen is certain
        swing = float(np.ptp(suspect.fit.curve(suspect.number)))
        mass = minimum_mass(span, swing / 2, signal.ecc, stellar_mass or 1.0)
    else:
        mass = minimum_mass(signal.period, signal.k, signal.ecc, stellar_mass or 1.0)
    length = f"longer than the data ({span:,.0f} d)"
    if mass > BINARY_MASS:
        size = "at least" if unfinished and not measured else "of"
        host = "" if stellar_mass else " for a solar-mass host"
        parts = [f"m sin i {size} {mass:.0f} Jupiter masses{host}", length * unfinished, doubt]
        return _ruled(signal, Verdict.BINARY, "; ".join(filter(None, parts)))
    if unfinished and not measured:
        return _ruled(signal, Verdict.TREND, f"{length}, so the orbit is not measured")
    if doubt or signal.period - signal.period_err > span:
        return _ruled(
            signal, Verdict.CANDIDATE, f"{evidence}, but {length if unfinished else doubt}"
        )
    checked = ", with no match in the activity indices" if _indices_are_quiet(suspect) else ""
    return _ruled(signal, Verdict.PLANET, evidence + checked)


def _indices_are_quiet(suspect: Suspect) -> bool:
    return suspect.clues.indices.index_count > 0 and suspect.clues.indices.index_peak < 5


def _doubt(signal: Signal, suspect: Suspect, examination: Examination, causes: Floats) -> str:
    if signal.aliases and signal.aliases[0].odds > 0.1:
        return _explain(Cause.ALIAS, signal, suspect, examination)
    reason = _explain(Cause(1 + int(causes[1:].argmax())), signal, suspect, examination)
    return (
        f"it {reason}"
        if reason.startswith(("follows", "lies", "rests", "behaves", "is ", "could"))
        else reason
    )


def _explain(cause: Cause, signal: Signal, suspect: Suspect, examination: Examination) -> str:
    """Name the clue that best shows why the judge suspects this cause."""
    clues = suspect.clues
    if cause == Cause.ACTIVITY:
        return _as_activity(signal, suspect, examination)
    if cause == Cause.SYSTEMATIC:
        return _as_systematic(signal, suspect)
    if cause == Cause.ALIAS and signal.aliases:
        alias = signal.aliases[0]
        likely = "as likely" if alias.odds > 0.3 else f"possible (odds {alias.odds:.2f})"
        return f"{alias.kind} alias of {alias.period:.5g} d is {likely}"
    if clues.company.from_harmonic < 1 and suspect.fit.epochs.span > 3 * signal.period:
        return "lies at a harmonic of a stronger signal"
    if cause == Cause.ALIAS:
        return "the period is not pinned down by these dates"
    if clues.persistence.top_three_share > 0.6:
        return "rests on a few points"
    if clues.strength.snr > _BEYOND_NOISE:
        return "it may be left over from an imperfect fit of the rest"
    return "noise could have made it"


def _as_activity(signal: Signal, suspect: Suspect, examination: Examination) -> str:
    indices, surroundings = suspect.clues.indices, suspect.clues.surroundings
    if indices.index_count:
        name, _ = examination.indicators.closest(1 / signal.period)
        index = index_name(name)
        if indices.index_peak > 6 or indices.absorbed_by_indices > 0.3:
            return f"follows {index}"
        if indices.index_band > 7:
            return f"{index} varies near this period"
    if signal.period > _SLOWEST_ROTATION:
        weak = signal.k < _STRONGEST_CYCLE
        return (
            "is as slow and weak as a magnetic cycle"
            if weak
            else "could be a slow change in the star"
        )
    if surroundings.rotation_instead > 0.5:
        return "behaves like rotation: it does not keep its phase"
    return "spots could have made it"


def _as_systematic(signal: Signal, suspect: Suspect) -> str:
    rhythms = {
        "one year": YEAR,
        "half a year": YEAR / 2,
        "the lunar month": LUNAR_MONTH,
        "one day": 1.0,
        "half a day": 0.5,
    }
    for name, period in rhythms.items():
        if abs(signal.period - period) < min(3 * signal.period_err + 0.004 * period, 0.1 * period):
            return f"the period is {name}"
        if (
            abs(1 / signal.period - 1 / period) * suspect.fit.epochs.span
            < 1
            < 0.2 * period / abs(signal.period - period)
        ):
            return f"the period is too near {name} to tell them apart"
    if suspect.clues.persistence.change_by_instrument > 3:
        return "the instruments disagree on it"
    return "a drifting zero point could have made it"
