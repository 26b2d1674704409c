"""A made-up observation, written as each pipeline would write it."""

import io
import struct
from dataclasses import dataclass

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table

from skysift.core.tables import read_table
from skysift.pulsars.definitions import LYON

PARTS, BANDS, BINS, DURATION = 16, 16, 64, 600.0
FREQUENCIES = 1200 + 25.0 * np.arange(BANDS)


@dataclass(frozen=True)
class Observed:
    """A pulse at phase 0.25, at the top of the band, at the start. `drift` is in turns."""

    period: float = 0.25
    dm: float = 120.0
    snr: float = 30.0
    drift: float = 0.0
    ra: float = 150.0
    dec: float = -0.5
    seed: int = 0

    def cube(self, *, dispersed=True):
        delays = self.dm / 0.000241 * (FREQUENCIES**-2 - FREQUENCIES[-1] ** -2) / self.period
        centres = 0.25 + dispersed * delays - self.drift * np.arange(PARTS)[:, None] / PARTS
        offsets = (np.arange(BINS) / BINS - centres[..., None] + 0.5) % 1 - 0.5
        pulse = np.exp(-0.5 * (offsets / 0.02) ** 2)
        noise = np.random.default_rng(self.seed).normal(size=pulse.shape)
        return 100 + noise + pulse * self.snr / np.linalg.norm(pulse)

    def pfd(self, order="<", *, time_series=False, position=True):
        cube = self.cube(dispersed=not time_series)
        cube = cube.sum(axis=1, keepdims=True) if time_series else cube
        bands = cube.shape[1]
        dms = [] if time_series else np.linspace(0, 2 * self.dm, 21)
        statistics = np.ones((PARTS, bands, 7)) * [DURATION / PARTS / 1e-4, 0, 1, BINS, 0, 1, 1]

        def pack(kind, values):
            return np.asarray(values, order + kind).tobytes()

        def angle(value):
            minutes, seconds = divmod(abs(value) * 3600, 60)
            text = f"{'-' * (value < 0)}{minutes // 60:02.0f}:{minutes % 60:02.0f}:{seconds:07.4f}"
            return text.encode().ljust(16, b"\0")

        def spin(flag, value):
            return struct.pack(order + "f4x3d", flag, value, 0, 0)

        texts = [b"beam.fil", b"candidate", b"Parkes", b"plot.ps"]
        return b"".join(
            [
                pack("i4", [len(dms), 1, 1, bands, PARTS, BINS, bands, 1, 1, 1, 1, 1]),
                *(pack("i4", len(text)) + text for text in texts),
                (angle(self.ra / 15) + angle(self.dec)) * position,
                pack("f8", [1e-4, 0, 1, 59000, 59000, 0, FREQUENCIES[0], 25, self.dm]),
                spin(0, self.period) * 2,
                spin(0, 1 / self.period - self.drift / DURATION),
                pack("f8", [*[0] * 7, *dms, self.period, 0]),
                pack("f8", cube),
                pack("f8", statistics),
            ]
        )

    def phcx(self, *, medlat=False):
        cube = self.cube(dispersed=False)[:, ::-1]
        dms = np.linspace(0, 2 * self.dm + 1, 21)
        block = np.outer(1 / (1 + ((dms - self.dm) / 40) ** 2), np.hanning(34)[1:-1])

        def digits(tag, rows):
            rows = np.atleast_2d(rows)
            rows = rows - rows.min(axis=1, keepdims=True)
            text = (255 * rows / rows.max(axis=1, keepdims=True)).astype(np.uint8).tobytes().hex()
            shape = f"nSub='{len(rows)}' nBins='{rows.shape[1]}'"
            return f"<{tag} {shape} format='02X' min='0' max='30'>\n{text}\n\t</{tag}>"

        def section(name, values):
            return (
                f"<Section name='{name}'><BestValues><BaryPeriod>{self.period}</BaryPeriod>"
                f"<Dm>{self.dm}</Dm><Snr>{self.snr}</Snr><Width>0.05</Width></BestValues>"
                f"{digits('SubIntegrations', cube.sum(axis=1))}"
                f"{digits('SubBands', cube.sum(axis=0))}{digits('Profile', cube.sum(axis=(0, 1)))}"
                f"<SnrBlock><DmIndex>{' '.join(map(str, dms))}</DmIndex>"
                f"{digits('DataBlock', values.ravel())}</SnrBlock></Section>"
            )

        sections = (
            section("PDMP", block) + "<Section name='FFT'/>"
            if medlat
            else section("FFT", block[:, 0] ** 4) + section("FFT-pdmpd", block)
        )
        return (
            "<?xml version='1.0'?><phcf><head><Telescope>parkes</Telescope><Coordinate>"
            f"<RA>{self.ra}</RA><Dec>{self.dec}</Dec></Coordinate><CentreFreq>1387.5</CentreFreq>"
            "<BandWidth>-400</BandWidth><MjdStart>59000</MjdStart>"
            f"<ObservationLength>{DURATION}</ObservationLength></head>{sections}</phcf>"
        ).encode()

    def psrfits(self, *, dedispersed=False, mode="PSR"):
        """Channels descend, and the pulse is in the second of two polarisations only."""
        cube = self.cube(dispersed=not dedispersed)[:, ::-1] - 100
        counts = np.stack([0 * cube, 1000 * cube], axis=1).astype(np.int16)
        subint = {
            "TSUBINT": np.full(PARTS, DURATION / PARTS),
            "PERIOD": np.full(PARTS, 1 / (1 / self.period - self.drift / DURATION)),
            "DAT_FREQ": np.tile(FREQUENCIES[::-1], (PARTS, 1)),
            "DAT_WTS": np.ones((PARTS, BANDS)),
            "DAT_SCL": np.full((PARTS, 2 * BANDS), 0.001),
            "DATA": counts,
        }
        keys = {"NPOL": 2, "NCHAN": BANDS, "NBIN": BINS, "DM": self.dm, "POL_TYPE": "AABB"}
        primary = {"OBS_MODE": mode, "RA": "10:00:00", "DEC": "-00:30:00", "TELESCOP": "Parkes"}
        band = {"OBSFREQ": 1387.5, "OBSBW": -400.0, "STT_IMJD": 59000, "STT_SMJD": 0}
        file = io.BytesIO()
        fits.HDUList(
            [
                fits.PrimaryHDU(header=fits.Header(primary | band)),
                fits.BinTableHDU(Table({"DEDISP": [int(dedispersed)]}), name="HISTORY"),
                fits.BinTableHDU(Table(subint, meta=keys), name="SUBINT"),
            ]
        ).writeto(file)
        return file.getvalue()


@pytest.fixture(scope="session")
def observed():
    return Observed


@pytest.fixture(scope="session")
def survey(tmp_path_factory):
    """A folder of 4 pulsars, 4 undispersed signals and 8 noise peaks, in all three formats."""
    folder = tmp_path_factory.mktemp("survey")
    (folder / "beam 2").mkdir()
    for n in range(16):
        kind = ("pulsar", "interference", "noise", "noise")[n // 4]
        signal = Observed(
            period=0.1 * 1.1371**n,
            dm=0.0 if kind == "interference" else 120.0,
            snr=0.0 if kind == "noise" else 25.0,
            seed=n,
        )
        suffix = ("pfd", "phcx", "ar", "pfd")[n % 4]
        content = {"pfd": signal.pfd, "phcx": signal.phcx, "ar": signal.psrfits}[suffix]()
        (folder / ("beam 2" if n % 2 else "") / f"{kind}_{n}.{suffix}").write_bytes(content)
    return folder


@pytest.fixture(scope="session")
def feature_table():
    """Make rows that look like HTRU 2's; the class shows in the profile's mean and skewness."""

    def make(count=600, seed=0):
        random = np.random.default_rng(seed)
        label = (np.arange(count) % 6 == 0).astype(int)
        columns = dict(zip(LYON, random.normal(size=(8, count)), strict=True))
        columns["prof_mean"] = 115 - 35 * label + 14 * columns["prof_mean"]
        columns["prof_std"] = 45 + 5 * columns["prof_std"]
        columns["prof_skew"] = 0.2 + 1.2 * label + 0.5 * columns["prof_skew"]
        columns["dm_mean"] = 5 * np.exp(0.3 * columns["dm_mean"])
        columns["dm_std"] = 10 * np.sqrt(columns["dm_mean"]) + columns["dm_std"]
        columns["dm_skew"] = 7 + columns["dm_skew"]
        for curve in ("prof", "dm"):
            columns[f"{curve}_kurt"] = columns[f"{curve}_skew"] ** 2 - random.random(count)
        return Table({**{name: v.round(5) for name, v in columns.items()}, "label": label})

    return make


@pytest.fixture(scope="session")
def real(data_dir):
    return data_dir / "pulsars"


@pytest.fixture(scope="session")
def index(real):
    table = read_table(real / "candidates/index.csv")
    return table[table["truncated"] == 0]
