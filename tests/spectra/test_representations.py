import json

import numpy as np
import pytest
import pywt
from sklearn.decomposition import PCA

from skysift.core.errors import InputError
from skysift.spectra.representations import (
    Representation,
    fit_representation,
    representation_names,
)


@pytest.fixture
def flux():
    rng = np.random.default_rng(0)
    return rng.normal(size=(200, 3)) * [9, 5, 2] @ rng.normal(size=(3, 128)) + 4


@pytest.mark.parametrize("name", representation_names(128, labelled=False))
def test_survives_storage_as_json_and_arrays(name, flux):
    fitted = fit_representation(name, flux)
    restored = Representation.restore(json.loads(json.dumps(fitted.settings)), fitted.arrays)
    assert restored.transform(flux).shape == (200, fitted.n_features)
    np.testing.assert_array_equal(restored.transform(flux), fitted.transform(flux))


def test_pca_agrees_with_scikit_learn(flux):
    ours = fit_representation("pca-3", flux).transform(flux)
    np.testing.assert_allclose(np.abs(ours), np.abs(PCA(3).fit_transform(flux)), atol=2e-3)


def test_wavelets_agree_with_a_multilevel_decomposition(flux):
    approximation, detail, *_ = pywt.wavedec(flux, "db4", level=3)
    for name, expected in [("wavelet-a3", approximation), ("wavelet-d3", detail)]:
        np.testing.assert_allclose(
            fit_representation(name, flux).transform(flux), expected, atol=1e-4
        )


def test_fourier_amplitudes_ignore_a_shift(flux):
    fourier = fit_representation("fourier", flux)
    shifted = np.roll(flux, 7, axis=1)
    np.testing.assert_allclose(fourier.transform(shifted), fourier.transform(flux), atol=1e-3)


def test_bad_requests_are_explained(flux):
    with pytest.raises(InputError, match="unknown representation"):
        fit_representation("wavelet", flux)
    with pytest.raises(InputError, match="give labels"):
        fit_representation("regions", flux)
    with pytest.raises(InputError, match="128 pixels"):
        fit_representation("flux", flux).transform(flux[:, :100])


@pytest.mark.parametrize("as_classes", [False, True])
def test_regions_find_the_line_that_carries_the_label(as_classes):
    rng = np.random.default_rng(1)
    flux, depth = rng.normal(size=(400, 96)), rng.normal(size=400)
    flux[:, 40:44] += 3 * depth[:, None]
    labels = np.where(depth > 0, "deep", "shallow") if as_classes else depth
    regions = fit_representation("regions", flux, labels=labels)
    pixels = regions.arrays["pixels"]
    assert set(range(40, 44)) <= set(pixels)
    assert len(pixels) < 32
    np.testing.assert_array_equal(regions.transform(flux), flux[:, pixels].astype("f4"))
