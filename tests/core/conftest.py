import importlib
import os
from pathlib import Path

import pytest

HERE = Path(__file__).parent


@pytest.fixture
def toy(monkeypatch):
    """The toy job, importable by workers too."""
    monkeypatch.syspath_prepend(HERE)
    monkeypatch.setenv("PYTHONPATH", str(HERE), prepend=os.pathsep)
    module = importlib.import_module("toy_job")
    module.install(monkeypatch.setitem, monkeypatch.setattr)
    return module


@pytest.fixture
def folder(tmp_path):
    """Twelve files, each holding its own number."""
    folder = tmp_path / "in put"
    folder.mkdir()
    for number in range(12):
        (folder / f"{number:02}.txt").write_text(str(number))
    return folder


@pytest.fixture
def reads(tmp_path, monkeypatch):
    """Return the ids that the toy job has read since the last call."""
    log = tmp_path / "reads.log"
    log.touch()
    monkeypatch.setenv("TOY_LOG", str(log))

    def take(*, clear=True):
        names = log.read_text().split()
        if clear:
            log.write_text("")
        return names

    return take
