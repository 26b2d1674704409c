"""Gathering the candidates that are one signal: its harmonics, and its other beams."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from skysift.pulsars import harmonics
from skysift.pulsars.candidate import Array

Indices = NDArray[np.intp]

_SIMULTANEOUS = 60 / 86400  # days between the starts of one pointing's beams
_SAME_BEAM = 1e-3  # degrees


@dataclass(frozen=True)
class Detections:
    """Candidates as parallel arrays, best first, in the units of `Fold` and `Observation`."""

    period: Array
    dm: Array
    ra: Array
    dec: Array
    mjd: Array
    duration: Array
    centre_frequency: Array


@dataclass(frozen=True)
class Groups:
    """For each candidate: its group's best member, number of members and number of beams."""

    leader: Indices
    size: Indices
    beams: Indices


def group(found: Detections) -> Groups:
    """Group harmonics within each beam, and then equal periods across a pointing's beams.

    A pulsar shows in a few neighbouring beams at most, and interference in many.
    """
    count = len(found.period)
    order = np.argsort(found.mjd, kind="stable")
    pointing = np.empty(count, dtype=np.intp)
    pointing[order] = np.cumsum(~(np.diff(found.mjd[order], prepend=-np.inf) <= _SIMULTANEOUS))
    place = np.nan_to_num(np.round(np.column_stack([found.ra, found.dec]) / _SAME_BEAM))
    beam = np.unique(np.column_stack([pointing, place]), axis=0, return_inverse=True)[1].ravel()

    leader = np.arange(count)
    usable = found.period > 0
    for members in _split(np.flatnonzero(usable), beam):
        leader[members] = _follow(found, members, harmonics.LOG_RATIOS)
    overall = np.arange(count)
    for members in _split(np.flatnonzero(usable & (leader == overall)), pointing):
        overall[members] = _follow(found, members, harmonics.LOG_RATIOS[:1])
    same_period = np.arange(count)
    for members in _split(np.flatnonzero(usable), pointing):
        same_period[members] = _follow(found, members, harmonics.LOG_RATIOS[:1])
    leader = _merge(overall[leader], same_period)
    sightings = np.unique(np.column_stack([leader, beam]), axis=0)[:, 0]
    return Groups(leader, np.bincount(leader)[leader], np.bincount(sightings)[leader])


def _merge(leader: Indices, same_period: Indices) -> Indices:
    """Join a group to a better one if the best of either has the period of any in the other.

    The brightest harmonic differs from beam to beam. A group that has joined another takes in
    no more, or chance matches would chain a crowded pointing into one group.
    """
    own = np.arange(len(leader))
    pairs = np.sort(np.column_stack([leader, leader[same_period]]), axis=1)
    leads = (leader == own) | (leader[same_period] == same_period)
    merged = own.copy()
    for better, worse in np.unique(pairs[leads & (pairs[:, 0] < pairs[:, 1])], axis=0):
        if merged[better] == better and merged[worse] == worse:
            merged[worse] = better
    return merged[leader]


def _split(indices: Indices, labels: Indices) -> Iterator[Indices]:
    """Return the sets of two or more indices that share a label, each in rising order."""
    ordered = indices[np.argsort(labels[indices], kind="stable")]
    parts = np.split(ordered, np.flatnonzero(np.diff(labels[ordered])) + 1)
    return (part for part in parts if len(part) > 1)


def _follow(found: Detections, members: Indices, log_ratios: Array) -> Indices:
    """Let each member in turn claim those left that are at one of these ratios to its period."""
    period, dm = found.period[members], found.dm[members]
    tolerance = harmonics.period_tolerance(period, found.duration[members])
    allowed = harmonics.dm_tolerance(dm, period, found.centre_frequency[members])
    by_period = np.argsort(period)
    logs = np.log(period[by_period])
    leader = np.full(len(members), -1)
    for index, own in enumerate(np.log(period)):
        if leader[index] >= 0:
            continue
        leader[index] = index
        starts = logs.searchsorted(own + log_ratios - tolerance[index])
        stops = logs.searchsorted(own + log_ratios + tolerance[index])
        for start, stop in zip(starts[stops > starts], stops[stops > starts], strict=True):
            others = by_period[start:stop]
            apart = abs(dm[others] - dm[index]) > np.minimum(allowed[others], allowed[index])
            leader[others[(leader[others] < 0) & ~apart]] = index
    return np.asarray(members[leader])
