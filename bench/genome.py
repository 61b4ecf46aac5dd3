#!/usr/bin/python3
"""A simulated sample of 56 million cytosines in MethylDeconv's files, and h5py reading them.

Usage: genome.py write FOLDER group|records, or genome.py read FOLDER, which prints seconds.
"""

import json
import pathlib
import sys
import time

import h5py
import numpy as np

CHROMOSOMES, ROWS, MARKERS = 24, 2_330_000, 19


def write(folder: pathlib.Path, layout: str) -> None:
    """A group of Blosc columns in h5py's own chunks, or gzip records in chunks of a million."""
    random = np.random.default_rng(1)
    (folder / "sample").mkdir(parents=True)
    markers = []
    for chromosome in range(1, CHROMOSOMES + 1):
        reads = random.poisson(15, ROWS)
        methylated = random.binomial(reads, 0.7)
        positions = np.cumsum(random.geometric(0.02, ROWS))
        columns = {"pos": positions.astype("u4"), "mC": methylated.astype("u4"),
                   "uC": (reads - methylated).astype("u4"), "tnc": np.zeros(ROWS, "u1")}
        markers += [{"probe_id": f"{chromosome}_{at}", "chrom": chromosome, "pos": int(at),
                     "betas": dict(zip("ABCDEF", random.random(6)))}
                    for at in random.choice(positions, MARKERS)]
        with h5py.File(folder / "sample" / f"{chromosome}-CG.h5", "w") as file:
            if layout == "group":
                for name, values in columns.items():
                    file.create_dataset(f"methylation_data/{name}", data=values, compression=32001)
            else:
                fields = list(zip(columns, ["u4", "u2", "u2", "u1"]))
                records = np.zeros(ROWS, np.dtype(fields, align=True))
                for name, values in columns.items():
                    records[name] = values
                file.create_dataset("methylation_data", data=records, chunks=(1_000_000,),
                                    compression="gzip")
    (folder / "basis.json").write_text(json.dumps({"markers": markers}))
    settings = {"contexts": ["CG"], "marker_min_coverage": 4, "min_marker_fraction": 0.25,
                "seed_basis_path": "basis.json"}
    (folder / "project.json").write_text(json.dumps({
        "groups": [{"label": "all", "sample_paths": [str(folder / "sample")]}],
        "actionConfig": {"cell_deconvolution": settings}}))


def read(folder: pathlib.Path) -> None:
    start = time.perf_counter()
    for path in (folder / "sample").iterdir():
        with h5py.File(path) as file:
            data = file["methylation_data"]
            for dataset in data.values() if isinstance(data, h5py.Group) else [data]:
                dataset[:]
    print(time.perf_counter() - start)


if sys.argv[1] == "write":
    write(pathlib.Path(sys.argv[2]), sys.argv[3])
else:
    read(pathlib.Path(sys.argv[2]))
