"""A simulated survey: composite binaries, and everything that could be taken for one."""

from dataclasses import replace

import numpy as np
from astropy.table import Table
from rare_basis import AT_7500, GRID, bridged
from rare_data import DATA, REAL, bundle, real, split_of, subtype, templates

from skysift.rare.basis import RATIO_BINS, TEFF_RANGE, Basis
from skysift.rare.binning import BINS, flags, pixel_snr
from skysift.rare.observing import Conditions, extinction, observe
from skysift.spectra import SPEED_OF_LIGHT, Spectra, finite_median, resample, running_mean

WAVELENGTH = GRID.wavelength
BIN_STEP = np.log(WAVELENGTH[1] / WAVELENGTH[0])
# Galaxies and quasars are built at rest on a longer grid of the same bins, and then slid along it.
BLUEWARD = 1020
REST = WAVELENGTH[0] * np.exp(BIN_STEP * np.arange(-BLUEWARD, BINS))

# The share of each class in the simulation. Hard cases are far commoner than in any survey.
SHARES = {
    "wdms": 0.36,
    "white_dwarf": 0.14,
    "m_star": 0.19,
    "other_star": 0.12,
    "cv": 0.02,
    "quasar": 0.07,
    "galaxy": 0.09,
    "sky": 0.01,
}

# Teff (K) of M0 to M9, after Pecaut & Mamajek (2013).
DWARF_TEFF = (3850, 3680, 3550, 3400, 3200, 3050, 2800, 2650, 2570, 2450)

# Vacuum wavelengths (Å) and typical relative strengths.
BALMER = {6564.6: 1.0, 4862.7: 0.4, 4341.7: 0.25, 4102.9: 0.18, 3971.2: 0.12, 3890.2: 0.08}
CALCIUM = {3934.8: 0.35, 3969.6: 0.3, 8500.4: 0.04, 8544.4: 0.05, 8664.5: 0.04}
HELIUM = {5877.3: 1.0, 6680.0: 0.5, 4472.7: 0.6, 7067.1: 0.4, 4923.3: 0.3, 5017.1: 0.3}
IONISED_HELIUM = {4687.0: 1.0, 4645.0: 0.3, 5413.0: 0.2}
OXYGEN = {5008.2: 1.0, 4960.3: 0.33, 3869.9: 0.1}
LOW_IONISATION = {3728.5: 0.8, 6585.3: 0.4, 6549.9: 0.13, 6718.3: 0.2, 6732.7: 0.15, 6302.0: 0.04}


def emission(lines: dict, speed: np.ndarray, wavelength: np.ndarray = WAVELENGTH) -> np.ndarray:
    """Gaussian lines of dispersion `speed` (km/s). A strength of 1 is an area of 1 Å."""
    sigma = np.hypot(speed / SPEED_OF_LIGHT, 0.4 * BIN_STEP)
    profile = np.zeros((len(sigma), len(wavelength)), dtype=np.float32)
    for centre, strength in lines.items():
        near = np.abs(np.log(wavelength / centre)) < 5 * sigma.max()
        offset = np.log(wavelength[near] / centre) / sigma
        profile[:, near] += strength * np.exp(-0.5 * offset**2) / (sigma * centre * 2.5066)
    return profile


def at_5700(flux: np.ndarray) -> np.ndarray:
    """The flux at 5,700 Å, or around the gap if there is one between the arms."""
    near, around = finite_median(flux[:, RATIO_BINS]), finite_median(flux[:, 170:260])
    return np.fmax(np.where(np.isnan(near), around, near), 1e-3)[:, None]


def planck(wavelength, teff):
    """The surface flux of a black body, in erg/s/cm²/Å."""
    return 3.7418e27 / wavelength**5 / np.expm1(1.43878e8 / (wavelength * teff))


class Source:
    """Flux and variance on the binned grid, which add and scale as they should."""

    __array_ufunc__ = None

    def __init__(self, flux, variance=None):
        self.flux = np.asarray(flux, dtype=np.float32)
        if variance is None:
            variance = 1e-6 * (self.flux**2 + self.flux.mean(axis=1, keepdims=True) ** 2)
        self.variance = np.asarray(variance, dtype=np.float32)

    @classmethod
    def of(cls, binned: Spectra) -> "Source":
        level = np.nanmean(np.abs(binned.flux), axis=1, keepdims=True)
        ivar = np.where(binned.ivar > 0, binned.ivar, np.nan)
        return cls(binned.flux / level, 1 / (ivar * level**2))

    @classmethod
    def join(cls, parts) -> "Source":
        return cls(
            *(np.concatenate(x) for x in zip(*((p.flux, p.variance) for p in parts), strict=True))
        )

    def __len__(self):
        return len(self.flux)

    def __getitem__(self, rows):
        return Source(self.flux[rows], self.variance[rows])

    def __add__(self, other):
        if isinstance(other, Source):
            return Source(self.flux + other.flux, self.variance + other.variance)
        return Source(self.flux + other, self.variance)

    def __mul__(self, factor):
        factor = np.asarray(factor, dtype=np.float32)
        return Source(self.flux * factor, self.variance * factor**2)


class Survey:
    """Draws simulated spectra from the stars, templates and models of one split."""

    def __init__(self, split: str, basis: Basis, seed: int):
        self.rng, self.basis = np.random.default_rng(seed), basis
        self.stars = GRID.bin([real(name, split) for name in REAL])
        self.stars = self.stars[np.isfinite(self.stars.flux).mean(axis=1) > 0.3]
        self.templates = GRID.bin([templates(split)])
        self.conditions = self._conditions(split)
        self.catalogue = self._catalogue()
        self.dwarf_pool, self.dwarf_types, self.dwarf_weights = self._dwarf_pool()
        self.populations = self._populations(split)
        archetypes = bundle("rare/quasar_templates_restframe")
        archetypes = archetypes[split_of(archetypes.id, 0) == split]
        self.quasars_at_rest = bridged(resample(archetypes, REST).flux)

    def _conditions(self, split):
        sdss, lamost = (GRID.bin([real(f"rare/{n}_real", split)]) for n in ("sdss", "lamost"))
        found = Conditions.like(
            Spectra.concatenate([sdss, lamost]), sdss[sdss.columns["label"] == "sky"]
        )
        # Errors measured from the scatter are much flatter than a pipeline's.
        flatter = found.profiles[::3] ** 0.3
        return replace(found, profiles=np.r_[found.profiles, flatter])

    def _catalogue(self):
        """Teff, log g, subtype and flux ratio at 5,700 Å of the catalogue's binaries."""
        rows = Table.read(DATA / "rare/wdms_catalogue.csv")
        rows = rows[(rows["Sp"] >= 0) & (rows["Rwd"] * rows["dwd"] * rows["R2"] * rows["dsec"] > 0)]
        teff, logg = np.clip(rows["Teffwd"], *TEFF_RANGE), np.clip(rows["logg"], 7, 9)
        white = self.basis.white_dwarf("DA", teff, logg)[:, RATIO_BINS].mean(axis=1)
        # Between its TiO bands near 7,500 Å, an M dwarf is close to a black body.
        red = planck(7500.0, np.interp(rows["Sp"], range(10), DWARF_TEFF))
        red = red * self.basis.dwarf(rows["Sp"])[:, RATIO_BINS].mean(axis=1)
        ratio = white / red * (rows["Rwd"] / rows["dwd"] * rows["dsec"] / rows["R2"]) ** 2
        return np.column_stack([teff, logg, rows["Sp"], ratio])

    def _dwarf_pool(self):
        both = Spectra.concatenate([self.templates, self.stars])
        is_real = np.arange(len(both)) >= len(self.templates)
        usable = (flags(both) == "") & (pixel_snr(both) > 5) & (subtype(both) >= -2)
        pool = Source.of(both[usable])
        pool = pool * (1 / np.nanmean(pool.flux[:, AT_7500], axis=1, keepdims=True))
        return pool, subtype(both)[usable], np.where(is_real[usable], 2.0, 1.0)

    def _populations(self, split):
        """Stars at rest, from which galaxies are mixed: hot, A-F, G-K and M."""
        stacks = templates(split)
        letter = np.array([name[0] for name in stacks.id])
        ordinary = np.isin(stacks.columns["label"], ["other_star", "m_star"])
        giants = real("stars/stelib", split)
        groups = [stacks[ordinary & np.isin(letter, list(g))] for g in ("OB", "AF", "GK", "M")]
        flux = [resample(group, REST).flux for group in groups]
        long = resample(giants, REST).flux
        flux[2] = np.r_[flux[2], long[np.isfinite(long[:, BLUEWARD:]).mean(axis=1) > 0.97]]
        # No template reaches the ultraviolet, where each kind of star fades at its own rate.
        groups = []
        for seen, slope in zip(flux, (-1.5, 0.7, 4.0, 6.0), strict=True):
            stars = bridged(np.where(REST > 3720, seen, np.nan))
            stars = np.where(REST > 3720, stars, running_mean(stars, 31) * (REST / 3720) ** slope)
            groups.append(stars / at_5700(stars[:, BLUEWARD:]))
        return groups

    # Small random helpers; each gives a column, to broadcast over the bins.

    def uniform(self, count, low=0.0, high=1.0):
        return self.rng.uniform(low, high, (count, 1))

    def log_uniform(self, count, low, high):
        return np.exp(self.uniform(count, np.log(low), np.log(high)))

    def normal(self, count, sigma=1.0):
        return self.rng.normal(0, sigma, (count, 1))

    def sometimes(self, count, share):
        return self.uniform(count) < share

    def pick(self, pool, count):
        return pool[self.rng.integers(len(pool), size=count)]

    def labelled(self, binned, count, *labels):
        return self.pick(Source.of(binned[np.isin(binned.columns["label"], labels)]), count)

    def blend(self, count, *makers):
        """Sources from several `(share, function of a count)`, in random order."""
        counts = self.rng.multinomial(count, [share for share, _ in makers])
        parts = [make(n) for (_, make), n in zip(makers, counts, strict=True) if n]
        return Source.join(parts)[self.rng.permutation(count)]

    def line_depths(self, source, sigma):
        """Deepen or fill in every line and band."""
        smooth = running_mean(source.flux, 61)
        contrast = np.clip(source.flux / np.maximum(smooth, 1e-3), 0.3, 2)
        return source * contrast ** self.normal(len(source), sigma).astype(np.float32)

    # The two stars.

    def model_white_dwarfs(self, teff, logg):
        count = len(teff)
        teff, logg = np.clip(teff, *TEFF_RANGE), np.clip(logg, 7, 9)
        hydrogen = self.basis.white_dwarf("DA", teff, logg)
        helium = self.basis.white_dwarf("DB", teff, np.clip(logg, 7.5, 8.5))
        kind = self.uniform(count)
        # Most are DA; then DB and DC; then mixed atmospheres.
        share = np.select([kind < 0.82, kind < 0.96], [0, 1], self.uniform(count))
        flux = (1 - share) * hydrogen / at_5700(hydrogen) + share * helium / at_5700(helium)
        return self.line_depths(Source(flux), 0.08)

    def any_temperatures(self, count):
        return self.log_uniform(count, 5500, 80_000)[:, 0], self.rng.normal(7.95, 0.45, count)

    def real_white_dwarfs(self, count):
        both = Spectra.concatenate([self.templates, self.stars])
        both = both[(flags(both) == "") & (pixel_snr(both) > 10)]
        return self.labelled(both, count, "white_dwarf")

    def dwarfs(self, types):
        """Real dwarfs and templates of about these subtypes, blended and varied."""
        count = len(types)
        closeness = -0.5 * ((types[:, None] - self.dwarf_types) / 0.6) ** 2
        odds = closeness + np.log(self.dwarf_weights)
        first, second = (
            self.dwarf_pool[np.argmax(odds + self.rng.gumbel(size=odds.shape), axis=1)]
            for _ in range(2)
        )
        share = self.sometimes(count, 0.5) * self.uniform(count, 0, 0.5)
        second = Source(np.where(np.isnan(second.flux), first.flux, second.flux), first.variance)
        stars = self.line_depths(first * (1 - share) + second * share, 0.15)
        scatter = self.rng.normal(0, 0.5, (count, len(self.basis.dwarf_scatter)))
        return stars * np.exp(scatter @ self.basis.dwarf_scatter)

    def chromosphere(self, stars, share):
        count = len(stars)
        strength = self.sometimes(count, share) * self.log_uniform(count, 0.5, 25)
        speed = self.log_uniform(count, 30, 150)
        lines = emission(BALMER, speed) + self.log_uniform(count, 0.3, 2) * emission(CALCIUM, speed)
        return strength * lines * 1.4 * at_5700(stars.flux)

    # The classes.

    def wdms(self, count):
        teff, logg, types, ratio = self.pick(self.catalogue, count).T
        teff = teff * np.exp(self.rng.normal(0, 0.12, count))
        ratio = ratio * np.exp(self.rng.normal(0, 0.4, count))
        # The catalogue is bright, and measures only the binaries in which both stars are plain
        # to see. Half are drawn more widely.
        wide = self.sometimes(count, 0.5)[:, 0]
        any_teff, any_logg = self.any_temperatures(count)
        teff, logg = np.where(wide, any_teff, teff), np.where(wide, any_logg, logg)
        types = np.where(wide, np.clip(self.rng.normal(2.5, 2.5, count), -1.3, 9), types)
        ratio = np.where(wide, np.exp(self.rng.normal(0.1 + 0.15 * types, 1.3)), ratio)

        white = self.model_white_dwarfs(teff, logg)
        observed, rows = self.real_white_dwarfs(count), self.sometimes(count, 0.12)[:, 0]
        white.flux[rows], white.variance[rows] = observed.flux[rows], observed.variance[rows]
        red = self.dwarfs(types)
        red = red + self.chromosphere(red, 0.6)
        binary = red + white * (ratio[:, None] * at_5700(red.flux) / at_5700(white.flux))
        # A hot white dwarf lights up the near side of a close companion.
        lit = (
            self.sometimes(count, 0.12) * (teff[:, None] > 20_000) * self.log_uniform(count, 1, 20)
        )
        speed = self.log_uniform(count, 50, 250)
        lines = emission(BALMER, speed) + 0.1 * emission(HELIUM, speed) + emission(CALCIUM, speed)
        return binary + lit * lines * at_5700(binary.flux) * 0.6

    def white_dwarf(self, count):
        stars = self.blend(
            count,
            (0.6, lambda n: self.model_white_dwarfs(*self.any_temperatures(n))),
            (0.15, self.real_white_dwarfs),
            (0.17, lambda n: self.labelled(self.stars, n, "white_dwarf", "hot_subdwarf")),
            (0.08, self.peculiar_white_dwarfs),
        )
        # Second-order light and poor calibration add red flux that has no TiO bands.
        onset = np.maximum(WAVELENGTH - self.uniform(count, 6000, 8500), 0) / 2000
        return stars * (1 + self.sometimes(count, 0.15) * self.uniform(count, 0, 0.5) * onset)

    def peculiar_white_dwarfs(self, count):
        """Magnetic fields, carbon and metals put broad dips almost anywhere."""
        stars = self.model_white_dwarfs(*self.any_temperatures(count))
        for _ in range(4):
            offset = np.log(WAVELENGTH / self.uniform(count, 3800, 8000))
            dip = np.exp(-0.5 * (offset / self.log_uniform(count, 0.003, 0.03)) ** 2)
            stars = stars * (1 - 0.3 * self.uniform(count) ** 2 * dip)
        return stars

    def m_star(self, count):
        def typed(n):
            return self.dwarfs(np.clip(self.rng.normal(2, 2.8, n), -2, 9))

        stars = self.blend(
            count,
            (0.72, typed),
            (0.04, lambda n: typed(n) + typed(n) * self.uniform(n)),
            (0.16, lambda n: self.labelled(self.stars, n, "m_star")),
            (0.08, lambda n: self.labelled(self.templates, n, "m_star")),
        )
        return stars + np.nan_to_num(self.chromosphere(stars, 0.4))

    def other_star(self, count):
        letter = np.array([name[:1] for name in self.stars.columns["subclass"]])
        stars = self.blend(
            count,
            (0.42, lambda n: self.labelled(self.stars, n, "other_star")),
            (0.1, lambda n: self.labelled(self.stars[letter == "K"], n, "other_star")),
            (0.48, lambda n: self.labelled(self.templates, n, "other_star")),
        )
        lines = emission(BALMER, self.log_uniform(count, 30, 300)) * self.log_uniform(count, 1, 40)
        # Some lie behind much dust, and some in nebulae or discs.
        dust = self.sometimes(count, 0.1) * self.uniform(count, 0, 0.8) * extinction(WAVELENGTH)
        stars = self.line_depths(stars, 0.1) * (1 + self.sometimes(count, 0.05) * lines)
        return stars * 10 ** (-0.4 * dust)

    def cv(self, count):
        def accreting(n):
            disc = (WAVELENGTH / 5700) ** self.uniform(n, -3, 0)
            white = self.model_white_dwarfs(
                self.log_uniform(n, 10_000, 40_000)[:, 0], np.full(n, 8)
            )
            donor = self.dwarfs(self.rng.uniform(0, 7, n))
            donor_share = self.sometimes(n, 0.4) * self.log_uniform(n, 0.02, 0.6)
            speed = self.log_uniform(n, 400, 1200)
            flat_decrement = {line: strength**0.35 for line, strength in BALMER.items()}
            lines = emission(flat_decrement, speed) + self.uniform(n, 0.05, 0.3) * emission(
                HELIUM, speed
            )
            lines += self.uniform(n) ** 3 * emission(IONISED_HELIUM, speed)
            light = white * (2 * self.uniform(n) ** 2) + donor * (donor_share / at_5700(donor.flux))
            return light + disc + lines * self.log_uniform(n, 20, 250)

        return self.blend(
            count, (0.85, accreting), (0.15, lambda n: self.labelled(self.templates, n, "cv"))
        )

    def redshifted(self, at_rest, redshift):
        bins = np.minimum(np.round(np.log1p(redshift) / BIN_STEP).astype(int), BLUEWARD)
        return np.take_along_axis(at_rest, BLUEWARD - bins + np.arange(BINS), axis=1)

    def starlight(self, count):
        young = self.uniform(count) ** 2
        shares = (
            young * self.uniform(count),
            young * self.uniform(count),
            1,
            self.uniform(count, 0, 0.15),
        )
        light = sum(
            share * self.pick(stars, count)
            for share, stars in zip(shares, self.populations, strict=True)
        )
        speed = self.log_uniform(count, 50, 300)
        nebula = emission(BALMER, speed, REST)
        nebula += self.log_uniform(count, 0.3, 2) * emission(LOW_IONISATION, speed, REST)
        nebula += self.log_uniform(count, 0.05, 2) * emission(OXYGEN, speed, REST)
        light = light + nebula * young * self.log_uniform(count, 10, 400)
        dust = 0.4 * self.uniform(count) ** 2 * np.minimum(extinction(REST), 9)
        return light * 10 ** (-0.4 * dust)

    def galaxy(self, count):
        def mixed(n):
            return Source(self.redshifted(self.starlight(n), 0.9 * self.uniform(n) ** 2.5))

        return self.blend(
            count, (0.85, mixed), (0.15, lambda n: self.labelled(self.stars, n, "galaxy"))
        )

    def quasar(self, count):
        def archetype(n):
            at_rest = self.pick(self.quasars_at_rest, n)
            at_rest = at_rest / at_5700(at_rest[:, BLUEWARD:])
            at_rest = at_rest * (REST / 5700) ** self.normal(n, 0.5)
            host = self.sometimes(n, 0.4) * self.log_uniform(n, 0.1, 5) * self.starlight(n)
            redshift = np.where(
                self.sometimes(n, 0.85), self.uniform(n, 0.03, 3), self.uniform(n, 3, 5.5)
            )
            flux = self.redshifted(at_rest + host, redshift)
            # The Lyman-alpha forest, with the mean opacity of Faucher-Giguère et al. (2008).
            opacity = 0.0018 * (WAVELENGTH / 1215.67) ** 3.92 * self.rng.exponential(size=(n, BINS))
            return Source(flux * np.exp(-opacity * (1215.67 * (1 + redshift) > WAVELENGTH)))

        def blazar(n):
            return Source((WAVELENGTH / 5700) ** self.uniform(n, -2.5, 1))

        return self.blend(
            count,
            (0.7, archetype),
            (0.05, blazar),
            (0.25, lambda n: self.labelled(self.stars, n, "quasar")),
        )

    def sky(self, count):
        return self.labelled(self.stars, count, "sky")

    def draw(self, count: int) -> Spectra:
        """`count` observed spectra in the proportions of `SHARES`, with the column `label`."""
        labels = np.repeat(list(SHARES), [round(share * count) for share in SHARES.values()])
        made = Source.join([getattr(self, name)(np.sum(labels == name)) for name in SHARES])
        sources = Spectra.from_arrays(
            WAVELENGTH, made.flux, 1 / made.variance, columns={"label": labels}
        )
        return observe(sources, self.conditions, self.rng, snr=(1.5, 120))
