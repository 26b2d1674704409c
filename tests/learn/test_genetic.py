import numpy as np
import pytest

from skysift.core.errors import InputError
from skysift.learn.genetic import select

WANTED = np.random.default_rng(5).random(30) < 0.3


def agreement(mask):
    return float(np.mean(mask == WANTED))


def test_finds_a_planted_mask():
    found = select(agreement, 30, population=30, generations=60)
    assert np.array_equal(found.mask, WANTED)
    assert found.fitness == 1


def test_beats_as_many_random_masks():
    gains = []
    for seed in range(5):
        found = select(agreement, 30, seed=seed)
        blind = np.random.default_rng(seed).random((found.evaluations, 30)) < 0.5
        gains.append(found.fitness - max(map(agreement, blind)))
    assert np.mean(gains) > 0.05


def test_the_seed_alone_fixes_the_result():
    before = np.random.get_state()[1].copy()  # noqa: NPY002 (the global state is the point)
    first, again, other = (select(agreement, 30, seed=seed) for seed in (1, 1, 2))
    assert np.array_equal(first.mask, again.mask)
    assert first.history == again.history != other.history
    assert np.array_equal(before, np.random.get_state()[1])  # noqa: NPY002


def test_an_offset_of_the_fitness_changes_nothing():
    plain = select(lambda mask: np.sum(mask == WANTED), 30)
    negative = select(lambda mask: np.sum(mask == WANTED) - 1000, 30)
    assert np.array_equal(plain.mask, negative.mask)


def test_history_rises_to_the_fitness():
    found = select(agreement, 30, generations=7)
    assert len(found.history) == 8
    assert np.all(np.diff(found.history) >= 0)
    assert found.history[-1] == found.fitness


@pytest.mark.parametrize("size", [1, 2, 5])
def test_each_mask_is_scored_once_and_none_is_empty(size):
    seen = []

    def prefers_nothing(mask):
        seen.append(tuple(mask))
        return -mask.sum()

    found = select(prefers_nothing, size)
    assert found.mask.sum() == 1
    assert len(seen) == len(set(seen)) == found.evaluations
    assert all(any(mask) for mask in seen)


def test_ties_go_to_the_smallest_mask():
    assert select(lambda mask: 0.0, 4).mask.sum() == 1


def test_unusable_settings_and_scores_are_refused_quietly(capfd):
    with pytest.raises(InputError, match="finite"):
        select(lambda mask: np.nan, 5)
    with pytest.raises(InputError, match="at least"):
        select(agreement, 0)
    assert capfd.readouterr() == ("", "")
