"""The manual's examples run.

A page's ```sh and ```python blocks run in order in an empty folder, in which `data` is the folder
of real data. Blocks fenced in any other way (```bash, ```py, ```text) are only illustrations.
"""

import glob
import re
import shlex
import subprocess
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[1] / "docs"
EXAMPLE = re.compile(r"^```(sh|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [page for page in sorted(DOCS.rglob("*.md")) if EXAMPLE.search(page.read_text("utf-8"))]


def run_line(line, cli):
    """Run one line of shell. A plain skysift command runs in this process, which is quicker."""
    words = shlex.split(line, comments=True)
    if words[:1] == ["skysift"] and not {"|", ">", "&&"} & set(words):
        ran = cli(*(name for word in words[1:] for name in sorted(glob.glob(word)) or [word]))
        assert ran.status == 0, f"{line}\n{ran.err}"
    elif words:
        subprocess.run(line, shell=True, check=True)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(DOCS).as_posix())
def test_examples_run(page, data_dir, cli, tmp_path, monkeypatch):
    (tmp_path / "data").symlink_to(data_dir)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    names = {}
    for language, code in EXAMPLE.findall(page.read_text("utf-8")):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
        else:
            for line in code.replace("\\\n", " ").splitlines():
                run_line(line, cli)
