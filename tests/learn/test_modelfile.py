import dataclasses
import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

from skysift import InputError
from skysift.learn import modelfile
from skysift.learn.modelfile import FORMAT_VERSION, ModelFile, grouped, load_model
from skysift.learn.perceptron import Perceptron

MODEL = ModelFile(
    job="stars",
    method="test",
    arrays={
        "scale": np.array(2.5),
        "empty": np.zeros((0, 3)),
        **grouped("net", {"w": np.arange(6, dtype=">f2").reshape(2, 3).T}),
    },
    settings={"range": (1, np.float32(2.5)), "classes": {10: "a", 9: "τ"}},
    scores={"mae": np.array([1.5, np.nan])},
)


def test_round_trip(tmp_path):
    MODEL.save(tmp_path / "m")
    back = load_model(tmp_path / "m", job="stars")
    assert back.group("net")["w"].tolist() == [[0, 3], [1, 4], [2, 5]]
    assert back.arrays["scale"].shape == ()
    assert back.settings == {"range": [1, 2.5], "classes": {"10": "a", "9": "τ"}}
    assert back.hash == MODEL.hash != dataclasses.replace(MODEL, method="other").hash
    with pytest.raises(InputError, match="--overwrite"):
        MODEL.save(tmp_path / "m")


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_every_format_version_opens(version):
    model = load_model(Path(__file__).parent / f"formats/{version}.safetensors", job="example")
    network = Perceptron.from_arrays(model.group("network"))
    assert network.predict([[3.0, -1.0]]).item() == 4  # it adds its inputs' moduli


def test_foreign_newer_and_missing_files_are_refused(tmp_path, monkeypatch):
    (tmp_path / "pickle").write_bytes(pickle.dumps({"weights": [1.0]}))
    safetensors.numpy.save_file({"w": np.ones(2)}, tmp_path / "foreign")
    safetensors.numpy.save_file({}, tmp_path / "odd", {"skysift": json.dumps([1])})
    MODEL.save(tmp_path / "stars")
    with monkeypatch.context() as patch:
        patch.setattr(modelfile, "FORMAT_VERSION", FORMAT_VERSION + 1)
        MODEL.save(tmp_path / "newer")
    causes = dict.fromkeys(["pickle", "foreign", "odd"], "not a skysift model")
    causes |= {"stars": "for 'skysift stars'", "newer": "upgrade", "missing": "no such model"}
    for name, cause in causes.items():
        with pytest.raises(InputError, match=f"{name}: .*{cause}"):
            load_model(tmp_path / name, job="rare")


def test_a_damaged_file_is_refused_or_gives_the_same_model(tmp_path):
    MODEL.save(tmp_path / "m")
    whole = (tmp_path / "m").read_bytes()
    random = np.random.default_rng(0)
    refused = 0
    for place, byte in random.integers([len(whole), 128], size=(300, 2)):
        for damaged in (whole[:place], whole[:place] + bytes([byte]) + whole[place + 1 :]):
            (tmp_path / "m").write_bytes(damaged)
            try:
                assert load_model(tmp_path / "m", job="stars").hash == MODEL.hash
            except InputError:
                refused += 1
    assert refused > 550


def test_scoring_needs_neither_jax_nor_astropy():
    program = (
        "import sys; from skysift.learn import calibration, metrics, modelfile, perceptron;"
        "assert not {'jax', 'astropy', 'scipy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
