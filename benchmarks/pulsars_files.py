"""The shipped model and the catalogue match on the real candidate files. About 35 s of CPU."""

import numpy as np
from common import data_dir, print_table
from lightgbm import LGBMClassifier
from scipy.stats import mannwhitneyu

from skysift import pulsars
from skysift.core.tables import numbers, read_table, strings
from skysift.pulsars.evidence import EVIDENCE, evidence
from skysift.pulsars.simulate import simulate_evidence

DATA = data_dir() / "pulsars"


def counts(table, index):
    label, above = numbers(index["label"]), table["probability"] > 0.5
    unlabelled, known = np.isnan(label), table["known_source"] != ""
    sets = {name: index["set"] == name for name in sorted(set(index["set"]))}

    def share(chosen):
        return f"{np.sum(above & chosen)} of {np.sum(chosen)}" if chosen.any() else ""

    print_table(
        ["above 0.5", "pulsars", "non-pulsars", "unlabelled", "of those, known", "flagged"],
        [
            (
                name,
                *(share(rows & kind) for kind in (label == 1, label == 0, unlabelled)),
                int(np.sum(rows & unlabelled & above & known)),
                int(np.sum(table["flag"][rows] != "")),
            )
            for name, rows in (sets | {"all": np.ones(len(index), bool)}).items()
        ],
    )


def trees(values, is_pulsar):
    return LGBMClassifier(verbose=-1, n_jobs=1).fit(values, is_pulsar).booster_


def by_faint_simulations(candidates):
    values, kinds = simulate_evidence(seed=0, count=10_000, faintest=3)
    return trees(values, kinds == "pulsar").predict([evidence(each.fold) for each in candidates])


def by_real_profiles(candidates, index):
    """Learn from HTRU 2's own labels, leaving out the observations of the files."""
    table = read_table(DATA / "tables/htru2_profiles.csv.gz")
    table = table[~np.isin(strings(table["obs"]), [name[:19] for name in index["name"]])]
    profiles = np.column_stack([table[f"b{number:03}"] for number in range(128)]).astype(float)

    def shape(profile):
        return evidence(pulsars.Fold(1, 0, profile, profile[None], profile[None], np.ones(1)))

    judge = trees(np.array([shape(profile) for profile in profiles]), np.asarray(table["label"]))
    return judge.predict([shape(each.fold.profile) for each in candidates])


def other_judges(table, index):
    """Print what it would cost to reach 95% of the pulsars, by each way of judging Parkes files."""
    is_pulsar = numbers(index["label"]) == 1
    may_miss = int(0.05 * is_pulsar.sum())
    judged = (index["set"] == "htru_one_beam_phcx") | (index["set"] == "htru2_phcx") & is_pulsar
    table, beam = table[judged], ~is_pulsar[judged]
    missed = ~beam & (table["probability"] <= 0.5)
    candidates = [pulsars.read_candidate(path) for path in table["path"]]
    lyon = pulsars.features(candidates).values[:, :8]
    scores = {
        "the shipped model for files": table["probability"],
        "trees, on simulations down to an S/N of 3": by_faint_simulations(candidates),
        "trees, on HTRU 2's labelled profiles": by_real_profiles(candidates, index),
        "the shipped model for tables": pulsars.Classifier.load(shipped="htru2").probability(lyon),
        "the pipeline's own S/N": table["snr"],
    }

    def chance(values):
        """Of so different a ranking, if the misses and the beam were one population."""
        return mannwhitneyu(values[missed], values[beam]).pvalue

    print_table(
        [
            "judge",
            f"of the beam's {beam.sum()}, passed when {may_miss} pulsars are missed",
            f"of {np.sum(~beam)} pulsars, passed when 2 of the beam are",
            "p-value, the misses against the beam",
        ],
        [
            (
                name,
                int(np.sum(score[beam] >= np.sort(score[~beam])[may_miss])),
                int(np.sum(score[~beam] > np.sort(score[beam])[-3])),
                f"{chance(np.asarray(score)):.2f}",
            )
            for name, score in scores.items()
        ],
    )
    measured = np.array([evidence(each.fold) for each in candidates]).T
    apart = [name for name, values in zip(EVIDENCE, measured, strict=True) if chance(values) < 0.01]
    print(f"Of {len(EVIDENCE)} numbers, the misses differ from the beam at p < 0.01 in {apart}")


def known_sources(table, index):
    atnf, ratio, label = strings(index["atnf"]), strings(index["atnf_ratio"]), index["label"]
    same = (table["known_source"] == atnf) & (table["harmonic"] == ratio)
    print(f"Same pulsar and harmonic as the index: {same[atnf != ''].sum()} of {sum(atnf != '')}")
    wrong = abs(table["probability"] - numbers(label)) >= 0.5
    shown = table["id", "probability", "period", "dm", "snr", "known_source", "harmonic"]
    shown[~same | wrong].pprint_all()


if __name__ == "__main__":
    index = read_table(DATA / "candidates/index.csv")
    index = index[index["truncated"] == 0]
    files = [DATA / "candidates" / file for file in index["file"]]
    table = pulsars.rank(files, catalogue=DATA / "catalogue/atnf_v2.65.csv.gz").to_table()
    table = table[[table["id"].tolist().index(file.name) for file in files]]
    counts(table, index)
    known_sources(table, index)
    other_judges(table, index)
