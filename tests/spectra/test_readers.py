import gzip
import io
import os
import zipfile

import numpy as np
import pytest
from astropy import units
from astropy.io import fits, votable
from astropy.nddata import StdDevUncertainty
from astropy.table import Table

from skysift import InputError
from skysift.atlas import reading as atlas_reading
from skysift.spectra import Bundle, air_to_vacuum, log_grid, read_bundle, to_grid
from skysift.spectra.inputs import as_spectra
from skysift.spectra.read import from_specutils, read_spectra

GRID = log_grid(4000, 4100)
FLUX = 5 + np.random.default_rng(0).normal(0, 0.2, len(GRID))
ERROR = np.full(len(GRID), 0.2)
MUTATIONS = int(os.environ.get("SKYSIFT_MUTATIONS", "150"))


def write_fits(path, *units_, **cards):
    hdus = fits.HDUList(list(units_))
    hdus[0].header.update({key.replace("DC_", "DC-"): value for key, value in cards.items()})
    hdus.writeto(path)
    return path


def table_unit(name="COADD", **columns):
    return fits.BinTableHDU(Table(columns), name=name)


def sdss(path):
    mask = np.zeros(len(GRID), np.int32)
    mask[[3, 4]] = 1 << 25, 1 << 9
    coadd = table_unit(flux=FLUX, loglam=np.log10(GRID).astype("f4"), ivar=ERROR**-2, and_mask=mask)
    return write_fits(path, fits.PrimaryHDU(), coadd, RA=1.0, PLUG_RA=10.5, PLUG_DEC=-3.0)


def lamost(path):
    rows = np.array([FLUX, ERROR**-2, GRID, 0 * GRID, 0 * GRID], "f4")
    cards = {"TELESCOP": "LAMOST", "COEFF0": np.log10(GRID[0]), "COEFF1": 1e-4, "OBSID": 7}
    return write_fits(path, fits.PrimaryHDU(rows), **cards)


def plate(path):
    two = np.array([FLUX, 2 * FLUX])
    images = [fits.ImageHDU(x) for x in (two * 0 + 25, np.zeros(two.shape, "i4"), two, two)]
    plugmap = table_unit("PLUGMAP", FIBERID=[1, 2], RA=[1.0, 2.0], DEC=[3.0, 4.0])
    cards = {"TELESCOP": "SDSS 2.5-M", "COEFF0": np.log10(GRID[0]), "COEFF1": 1e-4}
    return write_fits(path, fits.PrimaryHDU(two), *images, plugmap, **cards)


def wcs(path):
    cards = {"CRVAL1": np.log10(GRID[0]), "CD1_1": 1e-4, "DC_FLAG": 1}
    return write_fits(path, fits.PrimaryHDU(FLUX), fits.ImageHDU(ERROR, name="ERR"), **cards)


def bundle(path, save=np.savez):
    with path.open("wb") as file:
        save(file, wavelength=GRID, flux=[FLUX, FLUX], ivar=[ERROR**-2] * 2, label=["a", "b"])
    return path


def text(path):
    np.savetxt(path, np.c_[GRID, FLUX, ERROR])
    return path


MAKERS = {
    "sdss.fits": sdss,
    "lamost.fits": lamost,
    "plate.fits": plate,
    "wcs.fits": wcs,
    "stored.npz": bundle,
    "packed.npz": lambda path: bundle(path, np.savez_compressed),
    "columns.txt": text,
}


def assert_is_the_spectrum(spectra):
    good = np.isfinite(spectra.flux[0])
    assert good.sum() >= len(GRID) - 1
    scale = np.mean(spectra.flux[0, good] / FLUX[good])
    np.testing.assert_allclose(spectra.wavelength, GRID, rtol=1e-7)
    np.testing.assert_allclose(spectra.flux[0, good] / scale, FLUX[good], rtol=1e-5)
    np.testing.assert_allclose(spectra.ivar[0, good] * scale**2, 25, rtol=1e-4)


@pytest.mark.parametrize("name", MAKERS)
def test_every_layout_gives_the_same_spectrum(tmp_path, name):
    assert_is_the_spectrum(read_spectra(MAKERS[name](tmp_path / name)))


def test_sdss_masks_only_what_is_bad_and_gives_the_fibres_position(tmp_path):
    packed = tmp_path / "a name.fits"
    packed.write_bytes(gzip.compress(sdss(tmp_path / "plain.fits").read_bytes()))
    spectra = read_spectra(packed)
    assert np.flatnonzero(np.isnan(spectra.flux[0])).tolist() == [3]
    assert (spectra.id[0], spectra.columns["ra"][0]) == ("a name.fits", 10.5)


@pytest.mark.parametrize(
    "columns",
    [
        {"Wavelength (nm)": GRID / 10, "Flux": FLUX, "flux_error": ERROR},
        {"wave": GRID[::-1] / 1e4, "flux": FLUX[::-1] * 1e-17, "ivar": ERROR**-2 * 1e34},
        {"loglam": np.log10(GRID), "flux": FLUX, "variance": ERROR**2},
        {"lambda": GRID, "flux (Jy)": FLUX * GRID**2, "sigma": ERROR * GRID**2},
    ],
)
def test_units_and_spellings_of_columns(tmp_path, columns):
    Table(columns).write(tmp_path / "a.csv")
    assert_is_the_spectrum(read_spectra(tmp_path / "a.csv"))


def test_a_third_column_is_told_by_its_size(tmp_path):
    np.savetxt(tmp_path / "ivar.txt", np.c_[GRID, FLUX, ERROR**-2])
    np.savetxt(tmp_path / "sky.txt", np.c_[GRID, FLUX, FLUX * 1000])
    assert_is_the_spectrum(read_spectra(tmp_path / "ivar.txt"))
    assert read_spectra(tmp_path / "sky.txt").ivar is None


def test_text_is_in_air_unless_it_says_otherwise(tmp_path):
    even = np.linspace(5000, 5100, len(FLUX))
    np.savetxt(tmp_path / "a.txt", np.c_[even, FLUX])
    np.savetxt(tmp_path / "b.txt", np.c_[even, FLUX], header="Wavelengths are in vacuum.")
    np.testing.assert_allclose(read_spectra(tmp_path / "a.txt").wavelength, air_to_vacuum(even))
    np.testing.assert_allclose(read_spectra(tmp_path / "b.txt").wavelength, even)


def test_gaia_rvs_with_a_row_for_each_source(tmp_path):
    cell = '"(' + ", ".join(["0.9"] * 2400 + ["NaN"]) + ')"'
    rows = [f"{2052747119115620352 + n},{n},2,{cell},{cell}" for n in range(2)]
    (tmp_path / "rvs.csv").write_text("\n".join(["source_id,ra,dec,flux,flux_error", *rows]))
    spectra = read_spectra(tmp_path / "rvs.csv")
    assert spectra.id[1] == "rvs.csv:2052747119115620353"
    assert spectra.wavelength[[0, -1]].tolist() == [8460, 8700]
    assert (spectra.resolution[0], np.isnan(spectra.flux).sum()) == (11_500, 2)


def rvs_table(level, source=None, error=0.02, pixels=2401):
    columns = {"wavelength": (846 + np.arange(pixels) / 100) * units.nm}
    columns |= {"flux": np.full(pixels, float(level)), "flux_error": np.full(pixels, error)}
    return Table(columns, meta={} if source is None else {"SOURCEID": source})


def write_tables(path, *tables):
    if path.suffix == ".fits":
        return write_fits(path, fits.PrimaryHDU(), *map(fits.table_to_hdu, tables))
    file = votable.tree.VOTableFile()
    file.resources.append(votable.tree.Resource())
    for table in tables:
        element = votable.from_table(table).get_first_table()
        if source := table.meta.get("SOURCEID"):
            element.params.append(
                votable.tree.Param(file, name="source_id", datatype="long", value=source)
            )
        file.resources[0].tables.append(element)
    file.to_xml(str(path), tabledata_format="binary2")
    return path


@pytest.mark.parametrize("name", ["a.fits", "a.vot"])
def test_a_combined_rvs_download_is_read_whole(tmp_path, name):
    gaia, log = 2052747119115620353, Table({"source_id": [1, 2], "flux": [3.0, 4.0]})
    tables = rvs_table(1, gaia), log, rvs_table(2, 7, error=np.nan), rvs_table(3)
    path = write_tables(tmp_path / name, *tables)
    (in_atlas,) = atlas_reading.batches(atlas_reading.find(path)[0])
    for spectra in (read_spectra(path), in_atlas):
        assert spectra.id.tolist() == [f"{name}:{gaia}", f"{name}:7", f"{name}:2"]
        assert spectra.columns["object_id"].tolist() == [str(gaia), "7", ""]
        assert spectra.flux[:, 0].tolist() == [1, 2, 3]
        assert (spectra.ivar[0, 0], spectra.resolution[0]) == (2500, 11_500)


@pytest.mark.parametrize("name", ["a.fits", "a.vot"])
@pytest.mark.parametrize("is_rvs", [True, False])
def test_further_tables_that_are_no_sources_are_passed_over(tmp_path, name, is_rvs):
    star = rvs_table(5) if is_rvs else Table({"wavelength": GRID, "flux": np.full(len(GRID), 5.0)})
    sky, log = Table({"wavelength": GRID, "flux": FLUX}), Table({"note": ["cloudy"]})
    spectra = read_spectra(write_tables(tmp_path / name, star, sky, log))
    assert (spectra.id.tolist(), spectra.flux[0, 0]) == ([name], 5)


def test_rvs_tables_on_different_grids_are_refused(tmp_path):
    path = write_tables(tmp_path / "a.fits", rvs_table(1, 1), rvs_table(1, 2, pixels=2000))
    with pytest.raises(InputError, match="tables differ in their wavelengths"):
        read_spectra(path)


def test_specutils_objects():
    from specutils import Spectrum

    spectrum = Spectrum(
        spectral_axis=(GRID * units.AA).to(units.GHz, units.spectral()),
        flux=FLUX * GRID**2 * units.Jy,
        uncertainty=StdDevUncertainty(ERROR * GRID**2),
        mask=np.arange(len(GRID)) == 5,
    )
    assert_is_the_spectrum(from_specutils(spectrum))
    assert np.isnan(from_specutils(spectrum).flux[0, 5])


def test_other_fits_layouts_go_to_specutils(tmp_path):
    table = Table({"place": GRID * units.AA, "light": FLUX * units.Unit("erg/(s cm2 AA)")})
    table.write(tmp_path / "a.fits")
    np.testing.assert_allclose(read_spectra(tmp_path / "a.fits").flux[0], FLUX, rtol=1e-6)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("order", "CF")
def test_rows_of_a_bundle(tmp_path, save, order):
    flux = np.asarray(np.arange(1.0, 8)[:, None] * FLUX, order=order)
    save(tmp_path / "a.npz", wavelength=GRID, flux=flux, teff=np.arange(7), medium="AIR")
    part = read_bundle(tmp_path / "a.npz", slice(2, 5))
    np.testing.assert_allclose(part.flux, flux[2:5], rtol=1e-6)
    np.testing.assert_allclose(part.wavelength, air_to_vacuum(GRID))
    assert (part.id[0], part.columns["teff"].tolist()) == ("a.npz:2", [2, 3, 4])


def test_a_bundle_is_never_unpickled(tmp_path):
    np.savez(tmp_path / "a.npz", wavelength=GRID, flux=[FLUX], id=np.array(["a"], dtype=object))
    with pytest.raises(InputError, match="pickled"):
        read_spectra(tmp_path / "a.npz")


def test_sizes_that_headers_claim_are_refused_before_allocating(tmp_path):
    header = io.BytesIO()
    claim = {"descr": "<f8", "fortran_order": False, "shape": (10**9, 10**4)}
    np.lib.format.write_array_header_1_0(header, claim)
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive:
        archive.writestr("flux.npy", header.getvalue())
    with pytest.raises(InputError, match="claims more"):
        Bundle(tmp_path / "a.npz")
    content = wcs(tmp_path / "a.fits").read_bytes()
    (tmp_path / "a.fits").write_bytes(content.replace(b"%20d" % len(GRID), b"%20d" % 10**11))
    with pytest.raises(InputError, match="claims more"):
        read_spectra(tmp_path / "a.fits")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", MAKERS)
def test_damaged_files_are_read_or_refused(tmp_path, name):
    path = MAKERS[name](tmp_path / name)
    content, rng = path.read_bytes(), np.random.default_rng(0)
    telling = [place for place, byte in enumerate(content) if byte not in b" \0"]
    refused = 0
    for _ in range(MUTATIONS):
        damaged = bytearray(content)
        for place in rng.choice(telling, rng.integers(1, 6)):
            damaged[place] = rng.choice([rng.integers(256), *b"09-E '"])
        path.write_bytes(damaged[: rng.integers(len(content))] if rng.random() < 0.1 else damaged)
        try:
            assert len(to_grid([read_spectra(path)], GRID)) <= 9
        except InputError:
            refused += 1
    assert 0 < refused < MUTATIONS


def test_every_real_format_is_read(data_dir):
    paths = [*data_dir.glob("stars/formats/*/*"), *data_dir.glob("rare/formats/spec-*")]
    assert len(paths) >= 44
    for path in paths:
        spectra = read_spectra(path)
        assert spectra.coverage(3800, 9000).max() > 0.04, path
        assert np.nanmedian(spectra.flux) > 0, path


@pytest.mark.filterwarnings("ignore::astropy.utils.exceptions.AstropyWarning")
def test_real_files_agree_with_specutils_and_with_the_bundles(data_dir):
    from specutils import Spectrum

    folder = data_dir / "stars"
    for path in folder.glob("formats/sdss_spec_*/*"):
        ours, theirs = read_spectra(path), Spectrum.read(path)
        good = np.isfinite(ours.flux[0])
        np.testing.assert_allclose(ours.wavelength, theirs.spectral_axis.to_value("AA"), rtol=3e-6)
        np.testing.assert_array_equal(ours.flux[0, good], theirs.flux.value[good])

    old = folder / "formats/sdss_spspec/sample_sdss.fits"
    assert read_spectra(old).wavelength[0] == pytest.approx(10 ** fits.getval(old, "CRVAL1"))

    stars = read_bundle(folder / "lamost_dr10_test.npz")
    for path in folder.glob("formats/lamost_dr10/*"):
        ours = to_grid([read_spectra(path)], stars.wavelength)
        same = stars[stars.columns["obsid"] == int(ours.columns["obsid"][0])]
        assert np.nanmax(np.abs(ours.flux / same.columns["flux_scale"] - same.flux)) < 0.01

    image = read_spectra(folder / "formats/wcs_miles/MILES_res2.50_star_m0265V.fits")
    columns = read_spectra(folder / "formats/text/m0265.txt")
    np.testing.assert_allclose(image.wavelength, columns.wavelength)
    np.testing.assert_allclose(image.flux, columns.flux, rtol=1e-5)


def test_placeholders_are_gaps(tmp_path):
    (tmp_path / "star.txt").write_text("wavelength flux\n5000 2e-17\n5001 -9999\n5002 -1e-17\n")
    assert np.isnan(read_spectra(tmp_path / "star.txt").flux[0]).tolist() == [False, True, False]


@pytest.mark.parametrize("placeholder", [-999, -9999, -99999])
@pytest.mark.parametrize("scale", [1, 1e-17])
@pytest.mark.parametrize("form", ["bundle", "arrays", "jansky", "table"])
def test_placeholders_are_gaps_in_every_input(tmp_path, placeholder, scale, form):
    def read(flux):
        arrays = {"wavelength": GRID, "flux": flux, "ivar": (ERROR * scale) ** -2}
        if form == "bundle":
            np.savez(tmp_path / "a.npz", **arrays)
            return read_spectra(tmp_path / "a.npz")
        arrays["flux"] = flux if form == "arrays" else flux * units.Jy
        return as_spectra(Table(arrays) if form == "table" else tuple(arrays.values()))

    gap = np.arange(len(GRID)) < 60
    given = np.where(gap, placeholder, FLUX * scale)
    filled, blank = read(given), read(np.where(gap, np.nan, FLUX * scale))
    np.testing.assert_array_equal(filled.flux, blank.flux)
    np.testing.assert_array_equal(filled.ivar, blank.ivar)
    assert given[0] == placeholder


def test_other_negative_fluxes_are_data():
    flux = as_spectra((GRID[:4], np.array([-1000, -999, -20_000, 3]))).flux
    np.testing.assert_array_equal(flux, [[-1000, np.nan, -20_000, 3]])
