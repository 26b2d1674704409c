"""The last word on each star: weigh the guess against the fit, and give the error.

The referee learns only from stars that neither the method nor the emulator was trained on.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from skysift.learn.calibration import ONE_SIGMA, error_scale
from skysift.learn.perceptron import Array, Perceptron, sigmoid
from skysift.stars.examples import FOLDS, Effort, Guess
from skysift.stars.inversion import Fit
from skysift.stars.labels import Floats
from skysift.stars.preparation import Lines
from skysift.stars.stored import Stored

_HIDDEN = 24
_STEPS = 1500
_BATCH = 256
_SHRINKAGE = 3.0
_LEAST_TO_RESCALE = 50


class Evidence(NamedTuple):
    """What the referee is told, with one row per spectrum.

    Attributes
    ----------
    guess, spread, fit
        Scaled labels: the method's, their spread, and the emulator's.
    context
        The quality of the spectrum and of the fit, and the kind of star.
    pulls, departures
        From `Fit`. Corrections to the fit are linear in them.
    library
        One column for each library, with 1 in the spectrum's own.
    """

    guess: Array
    spread: Array
    fit: Array
    context: Array
    pulls: Array
    departures: Array
    library: Array

    @classmethod
    def of(cls, lines: Lines, guess: Guess, fit: Fit, libraries: int) -> "Evidence":
        """Gather the evidence on some spectra."""
        tension = np.abs(fit.labels - guess.labels) / np.hypot(fit.error, guess.spread)
        positive = [fit.error, guess.spread, 1 + tension, 1 + lines.snr, fit.chi_square]
        logs = np.log(np.column_stack([*positive, fit.residual, fit.misfit + 2e-3]) + 1e-6)
        library = np.eye(libraries)[guess.library]
        context = np.column_stack([guess.labels, logs, 1 - lines.coverage, library])
        parts = guess.labels, guess.spread, fit.labels, context, fit.pulls, fit.departures, library
        return cls(*(part.astype(np.float32) for part in parts))


@dataclass(frozen=True, eq=False)
class Referee(Stored):
    """Small networks that give each label a weight for the fit and an error, from the context.

    Labels from a survey's pipeline follow its own choice of wavelengths and its own blindness to
    abundances, so the fit is first corrected, for each library, by linear `corrections`.

    Attributes
    ----------
    trust
        The most weight that the fit may have: 1, or 0 for a method that stands alone.
    inflation
        For each library and label, the factor that makes errors hold the truth 68% of the time.
    """

    networks: Perceptron
    corrections: NDArray[np.float32]
    offset: NDArray[np.float32]
    scale: NDArray[np.float32]
    departure_scale: NDArray[np.float32]
    inflation: NDArray[np.float32]
    trust: float

    @classmethod
    def train(
        cls,
        evidence: Evidence,
        truth: Floats,
        *,
        fold: NDArray[np.intp],
        original: NDArray[np.bool_],
        refined: bool,
        effort: Effort,
    ) -> tuple[Self, Floats, Floats]:
        """Train one member without each `fold`. Also return each row's labels and errors.

        Those come from the member that did not train on the row. Rows that are not `original`
        are degraded copies, which teach the errors of spectra worse than the training set's.
        """
        from skysift.learn.training import Schedule, fit

        count, libraries = truth.shape[1], evidence.library.shape[1]
        offset, scale = evidence.context.mean(axis=0), evidence.context.std(axis=0) + 0.1
        departure_scale = np.quantile(np.abs(evidence.departures), ONE_SIGMA, axis=0) + 1e-9
        terms = _terms(evidence, departure_scale)
        taught = fold[:, None] != np.arange(FOLDS)
        corrections = np.zeros((FOLDS, libraries, count, terms.shape[-1]), np.float32)
        if refined:
            corrections = _fit_corrections(evidence, terms, truth, taught)
        # Each row is corrected as a new star would be, by the member that has not seen it.
        corrected = _corrected(evidence, terms, corrections)[fold, np.arange(len(fold))]
        context = _standard(evidence.context, offset, scale)

        def loss(networks: Perceptron, batch: tuple[Array, ...], _: Any) -> Array:
            from jax.lax import stop_gradient

            context, guess, spread, corrected, truth, weight = batch
            xp = context.__array_namespace__()
            labels, error = _verdict(networks(context), guess, spread, corrected, float(refined))
            miss = xp.abs(labels - truth)
            excess = xp.log(stop_gradient(miss) + 1e-7) - xp.log(error)
            pinball = xp.maximum(ONE_SIGMA * excess, (ONE_SIGMA - 1) * excess)
            return xp.mean((miss / stop_gradient(error) + pinball) * weight.T[..., None])

        weight = taught * np.where(original, 1, 0.5)[:, None]
        data = context, evidence.guess, evidence.spread, corrected, truth, weight
        networks = Perceptron.create(
            [context.shape[1], _HIDDEN, 2 * count], members=FOLDS, seed=effort.seed
        )
        networks = Perceptron((networks.weights[0], networks.weights[1] / 10), networks.biases)
        steps = _STEPS * min(1, len(truth) / 5000 + 0.1)
        schedule = Schedule(
            epochs=round(steps * min(_BATCH / len(truth), 1)) + 1,
            batch_size=_BATCH,
            learning_rate=0.01,
            weight_decay=0.3,
            clip=1.0,
        )
        networks = fit(networks, loss, data, schedule, **effort.fitting("Calibrating")).model

        outputs = networks.predict(context)[fold, np.arange(len(fold))]
        labels, error = _verdict(outputs, evidence.guess, evidence.spread, corrected, refined)
        inflation = np.array(
            [
                error_scale((labels - truth)[rows], error[rows])
                for own in evidence.library.T > 0
                for rows in [
                    own & original if np.sum(own & original) >= _LEAST_TO_RESCALE else original
                ]
            ],
            np.float32,
        )
        referee = cls(
            networks,
            corrections.mean(axis=0),
            offset,
            scale,
            departure_scale.astype(np.float32),
            inflation,
            float(refined),
        )
        return referee, labels, error * (evidence.library @ inflation)

    def __call__(self, evidence: Evidence) -> tuple[Floats, Floats]:
        """Return scaled labels and their errors."""
        terms = _terms(evidence, self.departure_scale)
        corrected = _corrected(evidence, terms, self.corrections[None])[0]
        outputs = self.networks.predict(_standard(evidence.context, self.offset, self.scale))
        labels, error = _verdict(
            outputs.mean(axis=0), evidence.guess, evidence.spread, corrected, self.trust
        )
        return labels, error * (evidence.library @ self.inflation)


def _standard(context: Floats, offset: Floats, scale: Floats) -> Floats:
    return np.clip((context - offset) / scale, -5, 5)


def _verdict(
    outputs: Array, guess: Array, spread: Array, fit: Array, trust: float
) -> tuple[Array, Array]:
    xp = outputs.__array_namespace__()
    count = guess.shape[-1]
    labels = guess + trust * sigmoid(2 * outputs[..., :count]) * (fit - guess)
    return labels, spread * xp.exp(outputs[..., count:])


def _terms(evidence: Evidence, departure_scale: Floats) -> Floats:
    """Return what the corrections multiply, shaped (spectra, labels, terms)."""
    bounded = 3 * np.tanh(evidence.departures / departure_scale / 3)
    plain = np.column_stack([np.ones(len(bounded)), bounded]) * 0.01
    # What a departure does to a label depends on the star's temperature and metallicity.
    warmth, metals = np.tanh(1.5 * evidence.guess[:, :1]), np.tanh(0.7 * evidence.guess[:, 2:3])
    shared = np.hstack([plain, plain * warmth, plain * metals])[:, None]
    shared = np.repeat(shared, evidence.guess.shape[1], axis=1)
    return np.concatenate([evidence.pulls, shared], axis=2).astype(np.float32)


def _corrected(evidence: Evidence, terms: Floats, corrections: Floats) -> Floats:
    by_library = np.einsum("slt,mblt->msbl", terms, corrections)
    return np.asarray(evidence.fit + np.einsum("msbl,sb->msl", by_library, evidence.library))


def _fit_corrections(
    evidence: Evidence, terms: Floats, truth: Floats, taught: NDArray[np.bool_]
) -> NDArray[np.float32]:
    """Regress the fit's errors on `terms`, for each member, library and label."""
    shape = FOLDS, evidence.library.shape[1], truth.shape[1]
    corrections = np.zeros((*shape, terms.shape[-1]), np.float32)
    for member, library, label in np.ndindex(shape):
        rows = taught[:, member] & (evidence.library[:, library] > 0)
        spread = evidence.spread[rows, label, None].astype(np.float64)
        design = terms[rows, label] / spread
        target = (truth - evidence.fit)[rows, label] / spread[:, 0]
        solution = np.zeros(design.shape[1])
        for _ in range(8):  # least absolute error, by reweighting
            weighted = design.T / np.maximum(np.abs(target - design @ solution), 0.3)
            ridge = _SHRINKAGE * np.eye(len(solution))
            solution = np.linalg.solve(weighted @ design + ridge, weighted @ target)
        corrections[member, library, label] = solution
    return corrections
