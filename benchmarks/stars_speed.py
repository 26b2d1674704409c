"""CPU time of `stars estimate` from bundles and FITS files, beside specutils reading the files."""

import shutil
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
from common import SKYSIFT, cpu_seconds, data_dir, measure, print_table

from skysift import stars

FILES = 200
LARGE = 10_000


def main():
    import specutils

    warnings.simplefilter("ignore")
    data = data_dir() / "stars"
    bundle = data / "lamost_dr10_train.npz"
    with np.load(bundle) as arrays:
        wavelength, flux, ivar = (arrays[name] for name in ("wavelength", "flux", "ivar"))
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        folder, large = Path(scratch, "sdss"), Path(scratch, "large.npz")
        folder.mkdir()
        samples = sorted((data / "formats" / "sdss_spec_lite").iterdir())
        for number in range(FILES):
            shutil.copy(samples[number % len(samples)], folder / f"spec-{number}.fits")
        repeated = np.arange(LARGE) % len(flux)
        np.savez(large, wavelength=wavelength, flux=flux[repeated], ivar=ivar[repeated])

        def read_with_specutils():
            for path in folder.iterdir():
                specutils.Spectrum.read(path, format="SDSS-III/IV spec")

        def command(path):
            output = Path(scratch, "out.parquet")
            arguments = "stars", "estimate", path, "-o", output, "--overwrite", "--jobs", 1
            return measure(*SKYSIFT, *arguments).cpu

        calls = {
            f"Python, a compressed bundle of {len(flux):,}": (len(flux), bundle),
            f"Python, {FILES} SDSS files": (FILES, folder),
        }
        for title, (count, path) in calls.items():
            seconds = cpu_seconds(lambda path=path: stars.estimate(path, jobs=1), repeats=2)
            rows.append([title, 1000 * seconds / count])
        seconds = cpu_seconds(read_with_specutils, repeats=2)
        rows.append(["specutils, only reading those files", 1000 * seconds / FILES])
        rows.append(
            [f"command, a bundle of {LARGE:,}, with start-up", 1000 * command(large) / LARGE]
        )
        print_table(["what", "ms of CPU a spectrum"], rows)

        one_file = min(command(samples[0]) for _ in range(2))
        astropy = min(measure(sys.executable, "-c", "import astropy.table").cpu for _ in range(2))
    print_table(
        ["command on one file (s)", "import astropy.table (s)", "ratio"],
        [[one_file, astropy, one_file / astropy]],
    )


if __name__ == "__main__":
    main()
