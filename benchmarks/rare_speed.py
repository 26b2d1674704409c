"""How fast `rare find` scores, and how fast survey files are read. About a CPU minute."""

import shutil
import sys
import tempfile
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
from common import SKYSIFT, cpu_seconds, data_dir, measure, print_table
from specutils import Spectrum

from skysift import rare
from skysift.spectra import Spectra, read_bundle, with_errors, write_bundle
from skysift.spectra.read import read_spectra

SIZES = (3000, 30_000)


def survey(count):
    """Real SDSS and LAMOST spectra over and over, with one binary in a thousand."""
    names = ("sdss_real", "lamost_real")
    real = Spectra.concatenate([read_bundle(data_dir() / f"rare/{name}.npz") for name in names])
    spectra = real[np.arange(count) % len(real)]
    binary = with_errors(read_bundle(data_dir() / "rare/wdms_real.npz")[1])
    spectra.flux[::1000], spectra.ivar[::1000] = binary.flux, binary.ivar
    sky = np.random.default_rng(0).uniform(0, 60, (2, count))
    return replace(spectra, id=np.arange(count).astype(str), columns={"ra": sky[0], "dec": sky[1]})


def rate(count, inputs, **options):
    return count / cpu_seconds(lambda: rare.find(inputs, jobs=1, **options), repeats=2)


def main(folder):
    small, rows = survey(SIZES[0]), []
    write_bundle(folder / "bare.npz", replace(small, ivar=None))
    np.savez_compressed(
        folder / "packed.npz", wavelength=small.wavelength, flux=small.flux, ivar=small.ivar
    )
    write_bundle(folder / "plain.npz", small)
    for name, what in {"plain": "", "bare": " without errors", "packed": ", compressed"}.items():
        rows.append([f"`find()` on a bundle{what}", rate(len(small), folder / f"{name}.npz")])
    binaries = small[np.zeros(300, dtype=int)]
    rows.append(["`find()` on nothing but candidates, each fitted", rate(300, binaries)])

    files = sorted(data_dir().glob("stars/formats/sdss_spec_lite/*"))
    (folder / "sdss").mkdir()
    for number in range(600):
        shutil.copy(files[number % len(files)], folder / f"sdss/{number}.fits")
    rows.append(["`find()` on SDSS files", rate(600, folder / "sdss")])
    for name, read in {"`read_spectra`": read_spectra, "specutils": Spectrum.read}.items():
        seconds = cpu_seconds(lambda read=read: [read(path) for path in files])
        rows.append([f"{name}, only reading them", len(files) / seconds])
    print_table(["what", "spectra per CPU second"], rows)

    yardstick = measure(sys.executable, "-c", "import astropy.table")
    rows = [["import astropy.table", yardstick.cpu, yardstick.megabytes, ""]]
    one = measure(*SKYSIFT, "rare", "find", files[0])
    rows.append(["one file", one.cpu, one.megabytes, ""])
    for count in SIZES:
        write_bundle(folder / "plain.npz", survey(count))
        output = folder / f"{count}.csv"
        cost = measure(*SKYSIFT, "rare", "find", folder / "plain.npz", "-o", output, "--jobs", 1)
        rows.append([f"{count:,} in a bundle", cost.cpu, cost.megabytes, count / cost.cpu])
    print_table(["command, start-up included", "CPU s", "MB", "spectra per CPU second"], rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
