"""The shipped model and the catalogue match on the real candidate files. A few seconds."""

import numpy as np
from common import data_dir, print_table

from skysift import pulsars
from skysift.core.tables import numbers, read_table, strings

if __name__ == "__main__":
    data = data_dir() / "pulsars"
    index = read_table(data / "candidates/index.csv")
    index = index[index["truncated"] == 0]
    files = [data / "candidates" / file for file in index["file"]]
    table = pulsars.rank(files, catalogue=data / "catalogue/atnf_v2.65.csv.gz").to_table()
    table = table[[table["id"].tolist().index(file.name) for file in files]]
    label, above = numbers(index["label"]), np.asarray(table["probability"] > 0.5)

    def share(chosen):
        return f"{np.sum(above & chosen)} of {np.sum(chosen)}" if chosen.any() else ""

    sets = {name: np.asarray(index["set"] == name) for name in sorted(set(index["set"]))}
    print_table(
        ["files", "pulsars above 0.5", "non-pulsars above 0.5", "unlabelled above 0.5", "flagged"],
        [
            (
                name,
                *(share(rows & kind) for kind in (label == 1, label == 0, np.isnan(label))),
                int(np.sum(table["flag"][rows] != "")),
            )
            for name, rows in (sets | {"all": np.ones(len(index), bool)}).items()
        ],
    )

    # What it would cost to reach 95% of the pulsars, by each way of judging the Parkes files.
    one_beam, parkes = sets["htru_one_beam_phcx"], sets["htru2_phcx"] & (label == 1)
    judged = np.flatnonzero(one_beam | parkes)
    candidates = [pulsars.read_candidate(files[row]) for row in judged]
    lyon = pulsars.features(candidates).values[:, :8]
    judges = {
        "the shipped model for files": np.asarray(table["probability"])[judged],
        "the shipped model for HTRU 2 tables": pulsars.Classifier.load(shipped="htru2").probability(
            lyon
        ),
        "the pipeline's own S/N": np.array([candidate.search.snr for candidate in candidates]),
    }
    may_miss = int(0.05 * np.sum(label == 1))
    print_table(
        ["judge", f"of the one beam's {one_beam.sum()}, passed when {may_miss} pulsars are missed"],
        [
            (name, int(np.sum(score[one_beam[judged]] >= np.sort(score[parkes[judged]])[may_miss])))
            for name, score in judges.items()
        ],
    )

    atnf, ratio = strings(index["atnf"]), strings(index["atnf_ratio"])
    same = (table["known_source"] == atnf) & (table["harmonic"] == ratio)
    print(f"Same pulsar and harmonic as the index: {same[atnf != ''].sum()} of {sum(atnf != '')}")
    differ = table[~same | (above != (label == 1)) & np.isfinite(label)]
    differ["id", "probability", "period", "dm", "snr", "known_source", "harmonic"].pprint_all()
