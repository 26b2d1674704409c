import csv
import gzip
import io

import gaiaxpy
import numpy as np
import pandas as pd
import pytest
from astropy.io import fits
from astropy.io.votable import tree
from astropy.table import Table, vstack

from skysift.core.errors import InputError
from skysift.spectra import xp_files
from skysift.spectra.xp import XpSpectra, sampled_wavelength
from skysift.spectra.xp_calibration import PSEUDO_WAVELENGTH, calibrate, photometer_matrix
from skysift.spectra.xp_files import is_xp, read_xp

FUZZ_TRIALS = 300
QUIET = {"save_file": False, "disable_info": True}
IDS = [5853498713190525696, 5762406957886626816]


@pytest.fixture
def formats(data_dir):
    return data_dir / "rare" / "formats"


def archive_text(coefficients, delimiter=","):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator="\n")
    writer.writerow(["source_id", "bp_coefficients", "note", "rp_coefficients"])
    for number, row in enumerate(coefficients.tolist()):
        writer.writerow([IDS[0] + number, tuple(row[:-55]), "x", tuple(row[-55:])])
    return text.getvalue()


def random_coefficients(count, width=110):
    return np.random.default_rng(0).normal(size=(count, width)).round(3)


@pytest.mark.parametrize("ending", [".csv", ".ecsv", ".fits", ".xml", "_plain.xml"])
def test_every_continuous_format_gives_the_same_numbers(formats, ending):
    path = formats / f"XP_CONTINUOUS_RAW{ending}"
    spectra = read_xp(path)
    assert is_xp(path)
    assert (spectra.id.tolist(), spectra.release, spectra.sampled) == (IDS, "dr3", False)
    plain = pd.read_csv(formats / "XP_CONTINUOUS_RAW.csv")
    for found, part in [(spectra.values, "coefficients"), (spectra.errors, "coefficient_errors")]:
        cells = plain[f"bp_{part}"].str[1:-1] + "," + plain[f"rp_{part}"].str[1:-1]
        np.testing.assert_allclose(found, [np.array(c.split(","), float) for c in cells], rtol=1e-6)


@pytest.mark.parametrize("name", ["_dr3int6.csv", "_dr3int6.fits", "_votable_dr3int6.xml"])
def test_calibration_reproduces_the_archives_sampled_spectra(formats, name):
    path = formats / f"XP_SAMPLED_RAW{name}"
    sampled = read_xp(path)
    ours = calibrate(read_xp(formats / "XP_CONTINUOUS_RAW.csv"))
    assert is_xp(path)
    assert sampled.sampled
    peak = sampled.values.max(axis=1, keepdims=True)
    np.testing.assert_allclose(ours.values / peak, sampled.values / peak, atol=1e-5)


@pytest.mark.parametrize("ending", ["csv", "fits"])
def test_a_source_without_bp_keeps_its_rp(formats, ending):
    spectra = read_xp(formats / f"XP_CONTINUOUS_RAW_with_missing_BP.{ending}")
    assert np.isnan(spectra.values).sum(axis=1).tolist() == [0, 55, 0]
    flux, wavelength = calibrate(spectra).values[1], sampled_wavelength("dr3")
    assert np.isnan(flux[wavelength < 6350]).all()
    assert np.isfinite(flux[wavelength > 6450]).all()


def test_photometer_spectra_agree_with_gaiaxpy(formats):
    path = formats / "XP_CONTINUOUS_RAW.fits"
    expected, _ = gaiaxpy.convert(path, PSEUDO_WAVELENGTH, **QUIET)
    ours = read_xp(path).values[0, :55] @ photometer_matrix("dr3", "bp")
    np.testing.assert_allclose(ours, expected["flux"][0], atol=1e-6 * ours.max())


def test_optical_files_are_not_taken_for_bp_rp(data_dir, formats):
    others = [*formats.glob("spec-*"), *(data_dir / "stars" / "formats").rglob("*.*")]
    assert len(others) > 4
    assert [path.name for path in others if is_xp(path)] == []


def test_dr4_is_read_and_calibrated_as_gaiaxpy_does(tmp_path):
    source = {"source_id": 7, "solution_id": 4545785689505005568}
    for band, count in [("bp", 51), ("rp", 55)]:
        source |= {
            f"{band}_n_parameters": count,
            f"{band}_standard_deviation": 1.0,
            f"{band}_coefficients": tuple((300 / np.arange(1, count + 1) ** 3).tolist()),
            f"{band}_coefficient_errors": (1.0,) * count,
            f"{band}_coefficient_correlations": (0.0,) * (count * (count - 1) // 2),
        }
    pd.DataFrame([source]).to_csv(tmp_path / "dr4.csv", index=False)
    expected = gaiaxpy.calibrate(tmp_path / "dr4.csv", **QUIET)[0].iloc[0]
    spectra = read_xp(tmp_path / "dr4.csv")
    assert (spectra.release, spectra.values.shape) == ("dr4", (1, 106))
    np.testing.assert_allclose(calibrate(spectra).values[0], expected["flux"], rtol=1e-4)
    np.testing.assert_allclose(calibrate(spectra).errors[0], expected["flux_error"], rtol=1e-4)


def test_a_gzipped_bulk_file_is_streamed(tmp_path, monkeypatch):
    monkeypatch.setattr(xp_files, "BLOCK_BYTES", 5000)
    coefficients = random_coefficients(50)
    text = "# %ECSV 1.0\n# name: bp_coefficients\n" + archive_text(coefficients) + "9,null,x,null\n"
    path = tmp_path / "XpContinuousMeanSpectrum_000000-003111.csv.gz"
    path.write_bytes(gzip.compress(text.encode()))
    assert max(len(batch) for batch in xp_files.iter_xp(path)) < 10
    spectra = read_xp(path)
    np.testing.assert_allclose(spectra.values[:50], coefficients, rtol=1e-6)
    assert np.isnan(spectra.values[50]).all()


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: "\ufeff" + text + "  \n",
        lambda text: "My sources\n\n" + text.upper().replace("\n", "\n\n") + ",,,\n",
        lambda text: archive_text(random_coefficients(3), ";"),
        lambda text: archive_text(random_coefficients(3), "\t"),
    ],
)
def test_files_as_people_save_them(tmp_path, resave):
    coefficients = random_coefficients(3)
    (tmp_path / "a.csv").write_bytes(resave(archive_text(coefficients)).encode())
    spectra = read_xp(tmp_path / "a.csv")
    assert spectra.id.tolist() == [IDS[0], IDS[0] + 1, IDS[0] + 2]
    np.testing.assert_allclose(spectra.values, coefficients, rtol=1e-6)


@pytest.mark.parametrize("ending", ["csv", "fits", "vot"])
def test_a_single_sampled_download_has_a_row_per_wavelength(tmp_path, ending):
    flux = np.linspace(1e-17, 2e-17, 343)
    table = Table({"wavelength": np.arange(336.0, 1021, 2), "flux": flux, "flux_error": flux / 9})
    path = tmp_path / f"XP_SAMPLED-Gaia DR3 {IDS[0]}.{ending}"
    table.write(path, **({"format": "votable"} if ending == "vot" else {}))
    spectra = read_xp(path)
    assert is_xp(path)
    assert spectra.id.tolist() == IDS[:1]
    np.testing.assert_allclose(spectra.values, [flux], rtol=1e-6)


def test_bundles_are_read_by_rows(tmp_path):
    coefficients = random_coefficients(9, 106)
    np.savez(tmp_path / "a.npz", coefficients=coefficients, release="dr4", label=list("abcdefghi"))
    (part,) = xp_files.iter_xp(tmp_path / "a.npz", slice(3, 5))
    assert (part.release, part.columns["label"].tolist()) == ("dr4", ["d", "e"])
    np.testing.assert_allclose(part.values, coefficients[3:5], rtol=1e-6)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:-600], "cut short"),
        (lambda text: text.replace(str(IDS[0]), "5.8535E+18"), "rounded"),
        (lambda text: text + archive_text(random_coefficients(1, 106)).split("\n")[1], "release"),
        (lambda text: text.split("\n")[0], "no spectra"),
    ],
)
def test_damage_is_named(tmp_path, damage, message):
    (tmp_path / "a.csv").write_text(damage(archive_text(random_coefficients(3))))
    with pytest.raises(InputError, match=message):
        read_xp(tmp_path / "a.csv")


def test_arrays_must_match_their_release():
    with pytest.raises(InputError, match="DR4 51"):
        XpSpectra.from_arrays(random_coefficients(2, 106))
    with pytest.raises(InputError, match="rounded"):
        XpSpectra.from_arrays(random_coefficients(2), id=np.array(IDS, float))


def test_mutated_files_are_read_or_refused(tmp_path):
    trials = FUZZ_TRIALS
    random = np.random.default_rng(0)
    long_form = "source_id,wavelength,flux,flux_error\n" + "".join(
        f"4,{wavelength}.0,1e-17,1e-18\n" for wavelength in range(336, 1021, 2)
    )
    originals = [archive_text(random_coefficients(2)).encode(), long_form.encode()]
    refused = 0
    for trial in range(trials):
        data = bytearray(originals[trial % 2])
        for _ in range(random.integers(1, 4)):
            start = random.integers(min(random.choice([60, 10**6]), len(data) + 1))
            insert = bytes(
                random.choice(list(b'",;\n\r ()e-.0\xff\0#'), random.integers(3)).tolist()
            )
            data[start : start + random.choice([0, 1, 30, 10**6])] = insert
        (tmp_path / "a.csv").write_bytes(data)
        try:
            is_xp(tmp_path / "a.csv")
            read_xp(tmp_path / "a.csv")
        except InputError:
            refused += 1
    assert 0 < refused < trials


def test_the_parts_of_a_text_file_hold_each_source_once(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text(archive_text(random_coefficients(50)))
    parts = list(xp_files.text_parts(path, 4000))
    ids = [name for part in parts for batch in xp_files.iter_xp(path, part) for name in batch.id]
    assert len(parts) > 5
    assert ids == [IDS[0] + number for number in range(50)]


def sampled_table(level):
    flux = np.linspace(1e-17, 2e-17, 343) * level
    return Table({"wavelength": np.arange(336.0, 1021, 2), "flux": flux, "flux_error": flux / 9})


def write_combined(path, ids):
    """A table for each source, named in its header."""
    tables = [sampled_table(level + 1) for level in range(len(ids))]
    if path.suffix == ".fits":
        extensions = list(map(fits.table_to_hdu, tables))
        for extension, source in zip(extensions, ids, strict=True):
            extension.header.update({"SOURCEID": source} if source else {})
        fits.HDUList([fits.PrimaryHDU(), *extensions]).writeto(path)
        return
    document = tree.VOTableFile()
    for table, source in zip(tables, ids, strict=True):
        document.resources.append(resource := tree.Resource())
        resource.tables.append(element := tree.TableElement.from_table(document, table))
        if source:
            named = tree.Param(document, name="source_id", datatype="long", value=source)
            element.params.append(named)
    document.to_xml(str(path))


@pytest.mark.parametrize("ending", ["fits", "xml"])
def test_a_combined_download_is_read_whole(tmp_path, ending):
    write_combined(path := tmp_path / f"renamed.{ending}", [*IDS, 7])
    spectra = read_xp(path)
    assert is_xp(path)
    assert spectra.id.tolist() == [*IDS, 7]
    np.testing.assert_allclose(spectra.values[:, 0], [1e-17, 2e-17, 3e-17], rtol=1e-6)

    whole = path.read_bytes()
    for lost in (3000, 11531):  # within the last table, and just before it
        path.write_bytes(whole[:-lost])
        with pytest.raises(InputError, match="again"):
            read_xp(path)
    write_combined(path := tmp_path / f"XP_SAMPLED_COMBINED.{ending}", [None, None])
    with pytest.raises(InputError, match="which source"):
        read_xp(path)


@pytest.mark.parametrize("ending", ["csv", "fits"])
def test_a_label_column_is_kept(tmp_path, ending):
    table = vstack([sampled_table(1), sampled_table(2)])
    table["source_id"], table["Label"] = np.repeat(IDS, 343), np.repeat(["star", "quasar"], 343)
    table["source_id", "wavelength", "flux", "flux_error", "Label"].write(tmp_path / f"a.{ending}")
    assert is_xp(tmp_path / f"a.{ending}")
    assert read_xp(tmp_path / f"a.{ending}").columns["label"].tolist() == ["star", "quasar"]
