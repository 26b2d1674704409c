import os
import subprocess
import sys

KERNEL = """
from skysift.core.compiled import kernel
from skysift.core.progress import showing

@kernel
def ratio(a, b):
    return a / b

with showing():
    print(ratio(1.0, 0.0))
"""


def test_only_the_first_run_compiles_even_with_nowhere_usual_to_cache(tmp_path):
    (tmp_path / "skysift_example.py").write_text(KERNEL)
    # Files where the cache folders would go block them, even for root.
    (tmp_path / "__pycache__").touch()
    (tmp_path / "home").touch()
    (tmp_path / "tmp").mkdir()
    home = str(tmp_path / "home")
    environment = os.environ | {"HOME": home, "XDG_CACHE_HOME": home, "TMPDIR": f"{tmp_path}/tmp"}
    environment.pop("NUMBA_CACHE_DIR", None)
    command = [sys.executable, "-c", "import skysift_example"]
    first, second = (
        subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=True
        )
        for _ in range(2)
    )
    assert first.stdout == second.stdout == "inf\n"
    assert first.stderr.startswith("Compiling")
    assert second.stderr == ""
