"""Observing calendars and error bars like those of real surveys.

A calendar is summed up by a few habits (how many nights, over how long, how bunched). A mixture
of Gaussians is fitted to the habits of real calendars, and new calendars are built to match draws
from it, out of seasons, lunations, runs and nights.
"""

from collections.abc import Iterable
from dataclasses import astuple, dataclass, replace

import numpy as np

from skysift.learn.modelfile import load_model
from skysift.planets.model.epochs import Integers
from skysift.planets.model.kepler import LUNAR_MONTH, YEAR
from skysift.planets.series import Floats, Series

SIDEREAL_DAY = 0.99726957
MIN_NIGHTS, MAX_NIGHTS = 10, 700
_CAMPAIGNS = 0.06
_FIRST_DATE = 2_451_000.0


@dataclass(frozen=True, eq=False)
class Calendar:
    """Julian dates, error bars in m/s, and instrument codes."""

    time: Floats
    rv_err: Floats
    instrument: Integers


@dataclass(frozen=True)
class Habits:
    """What sums up a calendar. Each is positive, and the mixture is over their logarithms."""

    nights: float
    span: float
    exposures_per_night: float
    nights_per_run: float
    unevenness: float  # the scatter of nights between seasons, over its mean
    season_odds: float  # the odds that a day of the year is in season
    error: float
    error_spread: float


def habits_of(series: Series) -> Habits:
    """Measure the habits of a real calendar."""
    nights = series.time[np.diff(series.time, prepend=-np.inf) > 0.5]
    runs = 1 + (np.diff(nights) > 3.5).sum()
    direction = np.exp(2j * np.pi * nights / YEAR).mean()
    seasons = np.rint(nights / YEAR - np.angle(direction) / (2 * np.pi)).astype(int)
    counts = np.bincount(seasons - seasons.min())
    widths = np.linspace(0.15, 0.97, 83)
    width = widths[np.abs(np.sinc(widths) - abs(direction)).argmin()]
    return Habits(
        nights=len(nights),
        span=series.span,
        exposures_per_night=len(series) / len(nights),
        nights_per_run=len(nights) / runs,
        unevenness=0.1 + counts.std() / counts.mean(),
        season_odds=width / (1 - width),
        error=float(np.median(series.rv_err)),
        error_spread=0.05 + float(np.log(series.rv_err).std()),
    )


@dataclass(frozen=True, eq=False)
class CalendarGenerator:
    """A mixture of Gaussians over the logarithms of `Habits`."""

    weights: Floats
    means: Floats
    choleskys: Floats

    @classmethod
    def shipped(cls) -> "CalendarGenerator":
        """The generator fitted to the calendars of HIRES, HARPS, Lick and published orbits."""
        return cls(**load_model(None, job="planets", shipped="calendars").arrays)

    @classmethod
    def fit(cls, real: Iterable[Series], components: int = 8, seed: int = 0) -> "CalendarGenerator":
        """Fit real calendars. Long ones count for more, since they hold more signals to judge."""
        from sklearn.mixture import GaussianMixture

        habits = [habits_of(series) for series in real]
        rows = np.log([astuple(one) for one in habits if one.nights >= MIN_NIGHTS])
        repeats = np.clip(np.rint(np.exp(rows[:, 0]) / 25), 1, 6).astype(int)
        mixture = GaussianMixture(components, reg_covar=0.004, random_state=seed)
        mixture.fit(np.repeat(rows, repeats, axis=0))
        return cls(mixture.weights_, mixture.means_, np.linalg.cholesky(mixture.covariances_))

    def draw(self, rng: np.random.Generator) -> Calendar:
        """Make up a calendar."""
        component = rng.choice(len(self.weights), p=self.weights)
        normal = rng.normal(size=self.means.shape[1])
        habits = Habits(*np.exp(self.means[component] + self.choleskys[component] @ normal))
        if rng.random() < _CAMPAIGNS:
            habits = _as_campaign(habits, rng)
        time = _exposures(_nights(habits, rng), habits, rng)
        instrument, quality = _instruments(time, rng)
        spread = rng.standard_t(6, len(time)) * 0.7 * min(habits.error_spread, 0.5)
        return Calendar(time, habits.error * quality[instrument] * np.exp(spread), instrument)


def _as_campaign(habits: Habits, rng: np.random.Generator) -> Habits:
    """Every clear night on one star, as for a transiting planet or the Sun."""
    nights = 20 * 30 ** rng.random()
    return replace(
        habits,
        nights=nights,
        span=nights * rng.uniform(2, 6),
        nights_per_run=rng.uniform(3, 10),
        season_odds=rng.uniform(1.5, 12),
        error=habits.error * rng.uniform(0.1, 0.8),
    )


def _nights(habits: Habits, rng: np.random.Generator) -> Floats:
    """Local midnights, in days from a date when the star is up all night."""
    count = int(np.clip(habits.nights, MIN_NIGHTS, MAX_NIGHTS))
    days = np.arange(int(np.clip(habits.span, 2 * count + 20, 12_000))) + rng.integers(365)
    season = np.rint(days / YEAR).astype(int)
    half_width = 0.55 * habits.season_odds / (1 + habits.season_odds)
    shape = 1 / np.clip(habits.unevenness**2 - (season[-1] + 1) / count, 0.05, 4)
    chance = rng.gamma(shape, size=season[-1] + 1)[season] + 0.01
    chance *= np.clip((half_width - np.abs(days / YEAR - season)) * 15, 1e-6, 1)
    chance *= np.exp(rng.uniform(0, 2) * np.cos(2 * np.pi * (days / LUNAR_MONTH + rng.random())))
    starts = rng.choice(days, size=3 * count, p=chance / chance.sum())
    lengths = rng.geometric(1 / np.clip(habits.nights_per_run, 1, 10), size=len(starts))
    steps = np.cumsum(rng.geometric(0.75, size=lengths.sum()))
    nights = np.repeat(starts - steps[np.cumsum(lengths) - lengths], lengths) + steps
    first_seen = np.sort(np.unique(nights, return_index=True)[1])
    return np.sort(nights[first_seen[:count]]).astype(np.float64)


def _exposures(nights: Floats, habits: Habits, rng: np.random.Generator) -> Floats:
    """Stars are observed near the meridian, unless that falls in daylight."""
    extra = np.clip(habits.exposures_per_night - 1, 0, 2)
    nights = np.repeat(nights, 1 + rng.poisson(extra * rng.gamma(2, 0.5, len(nights))))
    meridian = -((nights / YEAR + 0.5) % 1 - 0.5)
    back_to_back = (np.diff(nights, prepend=-1) == 0) & (
        rng.random(len(nights)) < rng.uniform(0.3, 1)
    )
    visit = np.cumsum(~back_to_back) - 1
    hour_angle = rng.normal(0, rng.uniform(0.03, 0.09), len(nights))[visit]
    dusk = rng.uniform(0.16, 0.22, len(nights))[visit]
    time = nights + np.clip(meridian + hour_angle, -dusk, dusk) + rng.uniform(0, 0.01, len(nights))
    return np.asarray(np.sort(time) + _FIRST_DATE + rng.uniform(0, YEAR))


def _instruments(time: Floats, rng: np.random.Generator) -> tuple[Integers, Floats]:
    """Upgrades that follow one another, and at times a second telescope alongside."""
    upgrades = np.sort(rng.uniform(0.05, 0.9, rng.choice(3, p=[0.45, 0.45, 0.1])) ** 1.5)
    instrument = np.searchsorted(np.quantile(time, upgrades), time)
    if rng.random() < 0.18:
        start, stop = np.quantile(time, np.sort(np.clip(rng.uniform(-0.4, 1.4, 2), 0, 1)))
        shared = (time >= start) & (time <= stop) & (rng.random(len(time)) < rng.uniform(0.3, 0.8))
        instrument[shared] = 3
    instrument = np.unique(instrument, return_inverse=True)[1]
    quality = rng.lognormal(0.25, 0.5, instrument.max() + 1)
    quality[np.bincount(instrument).argmax()] = 1.0
    return instrument.astype(np.int64), quality
