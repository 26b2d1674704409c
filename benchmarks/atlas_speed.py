"""Training beside XPySom, and placing many sources from the command. About 80 s of CPU."""

import argparse
import shutil
import tempfile
import zipfile
from functools import partial
from pathlib import Path

import numpy as np
from common import SKYSIFT, cpu_seconds, data_dir, measure, print_table
from xpysom import XPySom

from skysift import atlas


def real_spectra():
    names = ("xp_field.npz", "xp_labelled.npz")
    bundles = [np.load(data_dir() / "rare" / name) for name in names]
    return [np.vstack([bundle[key] for bundle in bundles]) for key in ("coefficients", "errors")]


def jittered(count, seed):
    """Real spectra at unit norm, drawn again and again with a tenth of their spread as noise."""
    random = np.random.default_rng(seed)
    shapes = real_spectra()[0]
    shapes /= np.linalg.norm(shapes, axis=1, keepdims=True)
    spread = 1.48 * np.median(np.abs(shapes - np.median(shapes, axis=0)), axis=0)
    noise = random.standard_normal((count, 110), np.float32) * spread / 10
    return random.choice(shapes, count) + noise


def six_factors(count, seed):
    mixing = np.random.default_rng(0).normal(size=(6, 110))
    random = np.random.default_rng(seed)
    rows = random.normal(size=(count, 6)) @ mixing + 0.3 * random.normal(size=(count, 110))
    return rows.astype(np.float32)


def fit_by_peer(som, rows):
    peer = XPySom(som.rows, som.cols, rows.shape[1], random_seed=0, xp=np)
    peer.train(rows, 10)
    som.weights = peer.get_weights().astype(np.float32)


def training(cases):
    table = []
    for make, count, side in cases:
        rows, unseen = make(count, 1), make(10_000, 2)
        ours, theirs = atlas.SOM(side, side), atlas.SOM(side, side)
        repeats = 3 if count * side**2 < 2e7 else 1
        seconds, peer_seconds = (
            cpu_seconds(partial(fit, som, rows), repeats=repeats, warm_up=False)
            for fit, som in [(atlas.SOM.fit, ours), (fit_by_peer, theirs)]
        )
        errors = [
            " / ".join(f"{error(som, data):#.3g}" for som in (ours, theirs))
            for data in (rows[:20_000], unseen)
            for error in (atlas.SOM.quantisation_error, atlas.SOM.topographic_error)
        ]
        speed = [seconds, peer_seconds, peer_seconds / seconds]
        table.append([make.__name__, count, f"{side} × {side}", *speed, *errors])
    errors = ["QE, ours / theirs", "TE", "QE unseen", "TE unseen"]
    print_table(["data", "rows", "map", "CPU s", "XPySom", "times faster", *errors], table)


def write_many(path, count):
    """A bundle of real spectra with their errors, repeated, without holding it in memory."""
    coefficients, errors = (part[:1400] for part in real_spectra())
    repeats = -(-count // len(errors))
    with zipfile.ZipFile(path, "w") as archive:
        for name, rows in {"coefficients": coefficients, "errors": errors}.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                layout = {"descr": "<f4", "fortran_order": False, "shape": (count, 110)}
                np.lib.format.write_array_header_1_0(file, layout)
                for repeat in range(repeats):
                    file.write(rows[: count - repeat * len(rows)].tobytes())
        with archive.open("id.npy", "w", force_zip64=True) as file:
            np.save(file, 4_000_000_000_000_000_000 + np.arange(count) * 1_234_567_891)


def placing(count, folder, maps):
    data = data_dir() / "rare"
    many, output = folder / "many.npz", folder / "placed.parquet"
    write_many(many, count)
    table = []
    for name in maps:
        model = folder / f"{name}.safetensors"
        atlas.train(data / f"{name}.npz", size=30).save(model)
        options = ["--model", model, "-o", output, "--jobs", 2, "--overwrite"]
        cost = measure(*SKYSIFT, "atlas", "place", many, *options)
        table.append(
            [f"place on a 30 × 30 map of {name}", count, cost.cpu, cost.wall, cost.megabytes]
        )
    one = measure(
        *SKYSIFT, "atlas", "place", data / "formats/XP_CONTINUOUS_RAW.csv", "--model", model
    )
    table.append(["place, one archive file", 2, one.cpu, one.wall, one.megabytes])
    print_table(["command", "sources", "CPU s", "wall s", "MB, largest process"], table)


def exploring(count, folder):
    from playwright.sync_api import sync_playwright

    many, model, path = folder / "page.npz", folder / "page.safetensors", folder / "page.html"
    write_many(many, count)
    table = []
    for command in (
        ["train", many, "-o", model],
        ["explore", many, "--model", model, "-o", path],
    ):
        cost = measure(*SKYSIFT, "atlas", *command, "--jobs", 1)
        table.append(
            [command[0], count, cost.cpu, cost.megabytes, command[-1].stat().st_size / 1e6]
        )
    print_table(["command", "sources", "CPU s", "MB of memory", "MB written"], table)

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        counters = page.context.new_cdp_session(page)
        counters.send("Performance.enable", {"timeDomain": "threadTicks"})

        def busy():
            metrics = counters.send("Performance.getMetrics")["metrics"]
            return next(one["value"] for one in metrics if one["name"] == "TaskDuration")

        table = []
        for name, action in {
            "open": lambda: (page.goto(path.as_uri()), page.wait_for_selector("#sources td")),
            "recolour": lambda: page.select_option("#colouring", "score"),
            "click a unit": lambda: page.click("#map"),
            "search": lambda: page.fill("#search", str(4 * 10**18 + 777 * 1_234_567_891)),
        }.items():
            before = 0 if name == "open" else busy()
            action()
            table.append([name, busy() - before])
    print_table(["in Chromium", "CPU s of the page's thread"], table)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["training", "placing", "exploring"])
    parser.add_argument("--sources", type=int, default=1_000_000, help="880 bytes of disk each")
    parser.add_argument("--maps", nargs="+", default=["xp_field", "xp_labelled"])
    arguments = parser.parse_args()
    if arguments.only in (None, "training"):
        sizes = [(20_000, 30), (200_000, 30), (20_000, 10), (20_000, 50), (20_000, 100)]
        training([*((jittered, *size) for size in sizes), (six_factors, 20_000, 30)])
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.only == "exploring":
            exploring(arguments.sources, Path(scratch))
        elif arguments.only != "training":
            placing(arguments.sources, Path(scratch), arguments.maps)
