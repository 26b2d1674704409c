"""Small SVG plots, so much quicker than Matplotlib's that every star of a survey can have some."""

import math
from dataclasses import dataclass, field

import numpy as np

from skysift.core import report
from skysift.core.report import Html
from skysift.planets.judging.signal import Signal
from skysift.planets.plots import curves
from skysift.planets.plots.style import VERDICT_COLOURS, instrument_style
from skysift.planets.results import StarResult
from skysift.planets.series import Floats
from skysift.planets.wording import short_period

_WIDE, _NARROW, _HEIGHT = 520, 255, 160
_LEFT, _RIGHT, _TOP, _BOTTOM = 42, 12, 22, 20
_UNITS = 2  # of a path in a pixel; whole numbers keep the page small
_MAX_POINTS = 500
_SAMPLES = 1000
_TEMPLATE = report.asset(__package__, "sketches.html")


@dataclass
class Sketch:
    """One plot: paths with a CSS class and colour, and labels at places in pixels."""

    title: str
    width: int
    x_range: tuple[float, float]
    y_range: tuple[float, float]
    paths: list[tuple[str, str, str]] = field(default_factory=list)
    labels: list[tuple[str, int, int, str]] = field(default_factory=list)

    def across(self, x: Floats) -> Floats:
        """Pixels from the left."""
        return np.interp(x, self.x_range, (_LEFT, self.width - _RIGHT))

    def down(self, y: Floats) -> Floats:
        """Pixels from the top. What is off the scale stays at its edge."""
        return np.interp(y, self.y_range, (_HEIGHT - _BOTTOM, _TOP))

    def line(self, kind: str, x: Floats, y: Floats, colour: str = "") -> None:
        """Join some points."""
        places = np.column_stack([_whole(self.across(x)), _whole(self.down(y))])
        # Where the line runs level, its ends are enough.
        level = np.diff(places[:, 1]) == 0
        places = places[np.concatenate([[True], ~(level[1:] & level[:-1]), [True]])]
        steps = " ".join(map(str, np.diff(places, axis=0).ravel().tolist())).replace(" -", "-")
        self.paths.append((kind, colour, f"M{places[0, 0]} {places[0, 1]}l{steps}"))

    def points(self, points: curves.Points) -> None:
        """Draw dots by instrument; of very many, an even sample."""
        sample = slice(None, None, math.ceil(len(points.x) / _MAX_POINTS))
        x, y = _whole(self.across(points.x[sample])), _whole(self.down(points.y[sample]))
        instrument = points.instrument[sample]
        for code in np.unique(instrument).tolist():
            own = instrument == code
            dots = "".join(map("M{} {}h0".format, x[own].tolist(), y[own].tolist()))
            self.paths.append(("dots", instrument_style(code)[0], dots))

    def axes(self, x_ticks: dict[float, str]) -> None:
        """Draw the axes, with these labels along the bottom."""
        (left, right), (low, high) = self.x_range, self.y_range
        self.line("axes", np.array([left, left, right]), np.array([high, low, low]))
        for x, text in zip(self.across(np.array([*x_ticks])), x_ticks.values(), strict=True):
            self.labels.append(("x", round(x), _HEIGHT - 6, text))
        y_ticks = _round_ticks(low, high, 4)
        for y, text in zip(self.down(np.array([*y_ticks])), y_ticks.values(), strict=True):
            self.labels.append(("y", _LEFT - 5, round(y) + 4, text))


def sketches(star: StarResult) -> Html:
    """The velocities, their periodogram, and the main signals folded."""
    signals = curves.worth_folding(star)
    drawn = [_velocities(star), _periodogram(star, signals), *(_folded(star, s) for s in signals)]
    return report.template(_TEMPLATE, sketches=drawn, height=_HEIGHT, left=_LEFT, units=_UNITS)


def _velocities(star: StarResult) -> Sketch:
    points = curves.velocities(star)
    time, curve, band = curves.model(star, _SAMPLES)
    low, high = (curve + swing for swing in band or (0, 0))
    title = f"Velocity (m/s) against {curves.clock(star)[1].replace('Time', 'time')}"
    sketch = Sketch(title, _WIDE, (time[0], time[-1]), points.extent(low, high))
    if band:
        sketch.line("band", np.append(time, time[::-1]), np.append(low, high[::-1]))
    sketch.line("model", time, curve)
    sketch.points(points)
    sketch.axes(_round_ticks(time[0], time[-1], 7))
    return sketch


def _periodogram(star: StarResult, signals: list[Signal]) -> Sketch:
    spectrum, significant = curves.step_spectrum(star.solution, 0, _WIDE)
    decades = np.log10(spectrum.period)
    ends, top = (decades.min(), decades.max()), 1.2 * max(spectrum.power.max(), significant)
    sketch = Sketch("Power against period (d)", _WIDE, ends, (0, top))
    for signal in signals:
        place, colour = np.full(2, math.log10(signal.period)), VERDICT_COLOURS[signal.verdict]
        sketch.line("mark", place, np.array([0, top]), colour)
        number = str(star.signals.index(signal) + 1)
        sketch.labels.append(("number", round(sketch.across(place)[0]) + 3, _TOP + 9, number))
    sketch.line("power", np.pad(decades, 1, "edge"), np.pad(spectrum.power, 1))
    sketch.line("level", np.array(ends), np.full(2, significant))
    ticks = {math.log10(step) + n: f"{step * 10.0**n:g}" for n in range(-3, 7) for step in (1, 3)}
    sketch.axes({place: text for place, text in ticks.items() if ends[0] <= place <= ends[1]})
    return sketch


def _folded(star: StarResult, signal: Signal) -> Sketch:
    points, (phase, curve) = curves.folded(star, signal), curves.folded_model(star, signal)
    title = f"{star.signals.index(signal) + 1} · {short_period(signal.period)} d, {signal.verdict}"
    sketch = Sketch(title, _NARROW, (-0.5, 0.5), points.extent(curve))
    sketch.points(points)
    sketch.line("orbit", phase, curve)
    sketch.axes({-0.5: "−0.5", 0: "0", 0.5: "0.5"})
    return sketch


def _whole(pixels: Floats) -> np.typing.NDArray[np.int64]:
    return np.rint(pixels * _UNITS).astype(np.int64)


def _round_ticks(low: float, high: float, most: int) -> dict[float, str]:
    rough = (high - low) / most
    decade = 10.0 ** math.floor(math.log10(rough))
    step = next(decade * size for size in (1, 2, 5, 10) if decade * size >= rough)
    counts = range(math.ceil(low / step), math.floor(high / step) + 1)
    return {n * step: f"{n * step:.10g}".replace("-", "−") for n in counts}
