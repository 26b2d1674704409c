import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skysift.atlas import SOM, evaluate, train
from skysift.atlas.batch_rule import moved, pulls, winner_pulls
from skysift.atlas.grid import TOPOLOGIES, Grid
from skysift.atlas.online_rule import present_rows
from skysift.atlas.search import best_units, distances, rank_units
from skysift.core.errors import InputError


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def sheet(count=3000):
    """Points on a bent sheet in twelve dimensions, and their places on it."""
    places = np.random.default_rng(1).uniform(-1, 1, (count, 2)) * [1, 0.8]
    bent = np.column_stack([places, 0.5 * places[:, 0] ** 2])
    return bent @ np.linalg.qr(normal(12, 3))[0].T, places


@pytest.mark.parametrize("topology", TOPOLOGIES)
def test_neighbours_and_smoothing_follow_the_distances_on_the_grid(topology):
    grid = Grid(5, 7, topology)
    apart = cdist(grid.positions, grid.positions)
    for unit, around in enumerate(grid.neighbours):
        assert {unit, *around} == set(np.flatnonzero(apart[unit] < 1.5))
    values = normal(35, 3).astype(float)
    expected = np.exp(-0.5 * (apart / 1.3) ** 2) @ values
    np.testing.assert_allclose(grid.smooth(values, 1.3), expected, atol=1e-6)


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-17, 0), (1, 1000)])
def test_the_search_agrees_with_brute_force(gaps, scale, offset):
    grid = Grid(6, 8)
    rows, weights = normal(3000, 9) * scale + offset, normal(48, 9, seed=1) * scale + offset
    if gaps:
        rows[:, 1:][normal(3000, 8, seed=2) > 0.5] = np.nan
    squared = np.nanmean((rows[:, None].astype(float) - weights) ** 2, axis=2) * 9
    order = squared.argsort(axis=1)
    ranking = rank_units(rows, weights, grid)
    np.testing.assert_array_equal(best_units(rows, weights), order[:, 0])
    np.testing.assert_array_equal(ranking.second, order[:, 1])
    apart = np.linalg.norm(grid.positions[order[:, 0]] - grid.positions[order[:, 1]], axis=1)
    np.testing.assert_array_equal(ranking.torn, apart > 1.5)
    found = distances(rows, weights, ranking.best)
    np.testing.assert_allclose(found, np.sqrt(squared.min(axis=1)), rtol=1e-5)


def test_the_plain_batch_step_is_a_weighted_mean():
    grid, rows, weights = Grid(4, 5, "hexagonal"), normal(200, 3), normal(20, 3, seed=1)
    winners = cdist(rows, weights).argmin(axis=1)
    reach = np.exp(-0.5 * (cdist(grid.positions, grid.positions[winners]) / 1.5) ** 2)
    after, _ = moved(weights, winner_pulls(rows, weights), grid, 1.5)
    np.testing.assert_allclose(after, reach @ rows / reach.sum(axis=1)[:, None], atol=1e-5)


def test_an_epoch_is_a_sum_over_chunks_with_or_without_gaps():
    grid, rows, weights = Grid(4, 5), normal(300, 4), normal(20, 4, seed=1)
    rows[250:, 0] = np.nan
    parts = pulls(rows[:200], weights, grid) + pulls(rows[200:], weights, grid)
    whole = pulls(rows, weights, grid)
    np.testing.assert_allclose(
        *(moved(weights, p, grid, 1.0)[0] for p in (parts, whole)), atol=1e-5
    )


def test_the_online_step_is_that_of_the_slides():
    grid, rows, weights = Grid(5, 5), normal(30, 4), normal(25, 4, seed=1)
    expected = weights.astype(float)
    for row in rows:
        winner = np.linalg.norm(expected - row, axis=1).argmin()
        apart = np.linalg.norm(grid.positions - grid.positions[winner], axis=1)[:, None]
        expected += (apart < 2) * 0.3 / (1 + apart) * (row - expected)
    present_rows(weights, grid.positions, rows, np.arange(30), np.full(30, 0.3), np.full(30, 2.0))
    np.testing.assert_allclose(weights, expected, atol=1e-5)


@pytest.mark.parametrize("topology", TOPOLOGIES)
@pytest.mark.parametrize("method", ["batch", "online"])
@pytest.mark.parametrize("missing", [0, 0.3])
def test_a_sheet_is_unfolded(topology, method, missing):
    points, places = sheet()
    seen = np.where(np.random.default_rng(2).random(points.shape) < missing, np.nan, points)
    som = SOM(10, 12, method=method, topology=topology).fit(seen)
    assert som.weights.shape == (10, 12, 12)
    assert som.quantisation_error(points) < 0.09  # a perfect lattice gives 0.07
    assert som.topographic_error(points) < 0.08
    row, col = som.transform(points).T
    assert abs(np.corrcoef(col, places[:, 0])[0, 1]) > 0.95
    assert abs(np.corrcoef(row, places[:, 1])[0, 1]) > 0.95


@pytest.mark.parametrize("method", ["batch", "online"])
def test_the_seed_fixes_the_result_and_units_change_nothing(method):
    points = sheet(500)[0]
    first, again, other = (SOM(5, 5, seed, method=method).fit(points).weights for seed in (3, 3, 4))
    np.testing.assert_array_equal(first, again)
    assert not np.array_equal(first, other)
    tiny = SOM(5, 5, 3, method=method).fit(points * 2.0**-56).weights
    np.testing.assert_allclose(tiny * 2.0**56, first, atol=1e-4)


@pytest.mark.parametrize("rows", [np.ones((40, 3)), normal(40, 1), normal(40, 500)])
@pytest.mark.parametrize("shape", [(1, 6), (6, 6)])
def test_degenerate_data_give_finite_maps(rows, shape):
    assert np.isfinite(SOM(*shape).fit(rows).weights).all()


def test_it_works_in_scikit_learn():
    points = sheet(300)[0]
    pipeline = clone(make_pipeline(StandardScaler(), SOM(3, 3))).set_params(som__cols=4)
    assert set(pipeline.fit(points).predict(points)) == set(range(12))


@pytest.mark.parametrize(
    ("som", "rows", "message"),
    [
        (SOM(10, 10), normal(50, 3), r"too few sources \(50\)"),
        (SOM(2, 2), np.vstack([normal(9, 3), [np.nan] * 3]), "all NaN"),
        (SOM(2, 2), np.full((9, 3), np.inf), "infinite"),
        (SOM(10**6, 10**6), normal(9, 3), "at most 200"),
        (SOM(2, 2, method="growing"), normal(9, 3), "unknown method"),
    ],
)
def test_bad_requests_are_explained(som, rows, message):
    with pytest.raises(InputError, match=message):
        som.fit(rows)


@pytest.mark.parametrize("seed", [-1, 2**32, 0.5])
@pytest.mark.parametrize("run", [train, evaluate, lambda rows, seed: SOM(3, 3, seed).fit(rows)])
def test_an_impossible_seed_is_refused(run, seed):
    with pytest.raises(InputError, match=f"the seed is {seed}: give a whole number from 0"):
        run(normal(100, 3), seed=seed)
