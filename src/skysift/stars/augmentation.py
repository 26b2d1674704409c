"""New training spectra from old: other labels, and worse observations."""

from dataclasses import replace

import numpy as np

from skysift.stars.emulator import Emulator
from skysift.stars.examples import Examples
from skysift.stars.labels import Floats
from skysift.stars.preparation import Lines

_LABEL_JITTER = np.array([0.12, 0.25, 0.25, 0.3])  # scaled
_SHIFT_PIXELS = 0.12
_MOST_BLUR = 0.3  # pixels²
_RIPPLE = 0.01
_RIPPLE_KNOTS = 40
_IVAR_ERROR = 0.3  # in its logarithm
_WORST_SNR, _BEST_SNR = 6.0, 300.0


def relabelled(
    examples: Examples, emulator: Emulator, limits: Floats, random: np.random.Generator
) -> Examples:
    """Move most stars to labels nearby, keeping each one's departure from the emulator.

    Labels bounce off the lowest and highest of `limits`, so that a uniform grid stays uniform.
    """
    moved = random.random((len(examples), 1)) < 0.75
    jitter = _LABEL_JITTER[: examples.labels.shape[1]]
    labels = examples.labels + random.normal(size=examples.labels.shape) * jitter * moved
    labels = 2 * np.clip(labels, *limits) - labels
    change = emulator(labels, examples.library) - emulator(examples.labels, examples.library)
    lines = replace(examples.lines, signal=examples.lines.signal + change)
    return replace(examples, lines=lines, labels=labels)


def distorted(lines: Lines, usual_blur: Floats, random: np.random.Generator) -> Lines:
    """Change the velocity, the continuum, and the resolution by a few times `usual_blur`."""
    count, pixels = lines.signal.shape
    shift, blur = random.standard_normal((2, count, 1), np.float32)
    shift, blur = shift * _SHIFT_PIXELS, blur * np.minimum(4 * usual_blur[:, None], _MOST_BLUR)
    signal, good = lines.signal.copy(), lines.ivar > 0
    rise = np.diff(signal) * (good[:, 1:] & good[:, :-1]) / 2
    signal[:, 1:-1] += (shift + blur) * rise[:, 1:] + (shift - blur) * rise[:, :-1]
    knots = np.arange(_RIPPLE_KNOTS, dtype=np.float32)
    tents = 1 - np.abs(np.linspace(0, knots[-1], pixels, dtype=np.float32) - knots[:, None])
    heights = random.normal(0, _RIPPLE * random.random((count, 1)) ** 3, (count, len(knots)))
    signal += (1 + signal) * (heights.astype(np.float32) @ np.maximum(tents, 0))
    return replace(lines, signal=signal)


def degraded(lines: Lines, random: np.random.Generator) -> Lines:
    """Lower the S/N of most spectra, misstate it a little, and cut a gap in some."""
    count, pixels = lines.signal.shape
    snr = np.exp(random.uniform(np.log(_WORST_SNR), np.log(_BEST_SNR), count))
    lines = noisier(lines, np.where(random.random(count) < 0.75, snr, np.inf), random, tilt=0.4)
    middle = random.uniform(-0.1, 1.1, (count, 1)) * pixels
    reach = 0.35 * pixels * random.random((count, 1)) ** 2 * (random.random((count, 1)) < 0.15)
    pixel = np.arange(pixels, dtype=np.float32)
    kept = (np.abs(pixel - middle.astype(np.float32)) >= reach) & (lines.ivar > 0)
    misstated = np.exp(_IVAR_ERROR * random.standard_normal((count, 1), np.float32))
    return replace(lines, signal=lines.signal * kept, ivar=lines.ivar * misstated * kept)


def noisier(lines: Lines, snr: Floats, random: np.random.Generator, *, tilt: float = 0) -> Lines:
    """Add noise of 1/`snr` per pixel, whose logarithm slopes at random by about `tilt`."""
    count, pixels = lines.signal.shape
    slope = random.standard_normal((count, 1), np.float32) * tilt
    noise = np.exp(slope * np.linspace(-1, 1, pixels, dtype=np.float32))
    noise /= snr[:, None].astype(np.float32)
    added = noise * random.standard_normal((count, pixels), np.float32)
    return replace(
        lines, signal=lines.signal + added, ivar=lines.ivar / (1 + lines.ivar * noise**2)
    )
