"""Damaged files give a result or one line. SKYSIFT_FUZZ sets the mutations for each format."""

import gzip
import io
import os
import random

import numpy as np
import pytest
from astropy.table import Table

from skysift.core.errors import InputError
from skysift.planets.read import read_velocities

MUTATIONS = int(os.environ.get("SKYSIFT_FUZZ", "40"))
PIECES = [
    *(bytes([byte]) for byte in b"\n\r\t ,;|\"'#%-.e0\\()[]\x00\xff"),
    *(b"nan", b"inf", b"1e999", b"1e-320", b"9" * 30, b"-9999999", b"\xef\xbb\xbf", b"\xc2\xa0"),
    *(
        b"\xc2\xb2",
        b"\xd9\xa3",
        b"\xe2\x80\xa8",
        b"2020-13-45",
        b"\n\n",
        b"star",
        b"km/s",
        b"1,234",
    ),
]
WRITERS = ["ascii.csv", "ascii.rdb", "ascii.no_header", "ascii.ipac", "ascii.ecsv", "ascii.mrt"]
FORMATS = [*WRITERS, "fits", "parquet", "votable", "european", "dates", "vizier", "arff", "gzip"]


def sample(kind, path):
    rng = np.random.default_rng(0)
    table = Table(
        {
            "star": ["a", "b"] * 6,
            "bjd": (2457100 + 20 * np.arange(12) + rng.random(12)).round(4),
            "rv": rng.normal(0, 9, 12).round(2),
            "e_rv": rng.uniform(1, 2, 12).round(2),
            "inst": ["HARPS"] * 12,
            "fwhm": rng.uniform(6, 7, 12).round(3),
        },
        units={"rv": "m/s"},
    )
    if kind in ("fits", "parquet", "votable"):
        table.write(str(path), format=kind)
        return path.read_bytes()
    if kind == "dates":
        table["bjd"] = [f"2015-{month:02}-17T03:04:05" for month in range(1, 13)]
    table.write(stream := io.StringIO(), format=kind if kind in WRITERS else "ascii.csv")
    text = stream.getvalue()
    if kind == "european":
        text = "My stars;;\n" + text.replace(",", ";").replace(".", ",")
    if kind == "arff":
        names = "".join(f"@attribute {name} x\n" for name in table.colnames)
        text = f"@relation r\n{names}@data\n" + text.split("\n", 1)[1]
    if kind == "vizier":
        rule = "------------ ------ ----\n"
        text = (
            "#---Details of Columns:\n JD (F12.4) a\n RV (m/s) (F6.2) b\n e_RV (F4.2) c\n"
            + rule * 2
        )
        text += "".join(
            f"{row['bjd']:12.4f} {row['rv']:6.2f} {row['e_rv']:4.2f}\n" for row in table
        )
    return gzip.compress(text.encode(), mtime=0) if kind == "gzip" else text.encode()


def mutate(data, rng):
    for _ in range(rng.choice([1, 1, 2, 5, 20])):
        at, length = rng.randrange(len(data) + 1), rng.choice([1, 1, 4, 60])
        piece = rng.choice(PIECES)
        data = rng.choice(
            [
                data[:at] + piece + data[at:],
                data[:at] + piece + data[at + len(piece) :],
                data[:at] + data[at + length :],
                data[: at + length] + data[at:],
                data.replace(data[at : at + 1] or b",", piece) if len(data) < 5000 else data,
                data[:at] if rng.random() < 0.2 else data,
            ]
        )
    return data


@pytest.mark.parametrize("kind", FORMATS)
def test_damaged_files(tmp_path, kind):
    path, rng = tmp_path / "file", random.Random(kind)
    original = sample(kind, path)
    path.write_bytes(original)
    assert sum(map(len, read_velocities(path).series)) == 12
    for _ in range(MUTATIONS):
        path.write_bytes(mutate(original, rng))
        try:
            stars, message = read_velocities(path).series, str(path)
        except InputError as error:
            stars, message = (), str(error)
        assert message.startswith(str(path))
        assert "\n" not in message
        for series in stars:
            assert np.isfinite([series.time, series.rv, series.rv_err**-2]).all()
