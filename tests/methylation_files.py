"""Writes the same two samples in every format of methylation calls, with bases and a project."""

import ctypes
import ctypes.util
import gzip
import json
import os

import h5py
import numpy as np

TYPES = ["CD8T", "CD4T", "NK", "Bcell", "Mono", "Neu", "tumor_fraction"]
MIXES = {"a": [0.1, 0.2, 0.05, 0.05, 0.1, 0.5, 0], "b": [0.05, 0.1, 0.1, 0, 0.15, 0.4, 0.2]}
READS, CHUNK = 60000, 1000
random = np.random.default_rng(1)
positions = {name: 10 + 4 * np.cumsum(random.integers(1, 50, 4000)) for name in ("1", "X")}
markers = [(name, int(row)) for name in positions for row in random.choice(4000, 40, False)]
betas = random.uniform(0.05, 0.95, (80, 7))
zstd = ctypes.CDLL(ctypes.util.find_library("zstd"))
blosc = ctypes.CDLL(ctypes.util.find_library("blosc"))


def cytosines(sample, chromosome):
    """Rows of position, methylated, unmethylated and tnc; the plus strand, then the minus."""
    shares = np.full(4000, 0.5)
    for (name, row), own in zip(markers, betas):
        if name == chromosome:
            shares[row] = own @ MIXES[sample]
    methylated = np.repeat(np.round(shares * READS), 2)
    return [np.repeat(positions[chromosome], 2) + [0, 1] * 4000, methylated, READS - methylated,
            np.array([0, 128] * 4000)]


def compress(kind, plain, width):
    size, room = ctypes.c_size_t, ctypes.create_string_buffer(len(plain) + 1024)
    if kind == 32015:
        count = zstd.ZSTD_compress(room, size(len(room)), plain, size(len(plain)), 3)
    else:
        count = blosc.blosc_compress_ctx(5, 1, size(width), size(len(plain)), plain, room,
                                         size(len(room)), b"lz4", size(0), 1)
    return room.raw[:count]


def put(parent, name, values, kind):
    if kind in (None, "gzip"):
        parent.create_dataset(name, data=values, compression=kind, shuffle=kind is not None)
        return
    data = parent.create_dataset(name, values.shape, values.dtype, chunks=(CHUNK,),
                                 compression=kind, allow_unknown_filter=True)
    for start in range(0, len(values), CHUNK):
        plain = values[start:start + CHUNK].tobytes()
        data.id.write_direct_chunk((start,), compress(kind, plain, values.itemsize))


def write_hdf5(path, columns, layout, kind):
    names = ["pos", "Sm", "Su", "tnc"] if layout == "centroid" else ["pos", "mC", "uC", "tnc"]
    with h5py.File(path, "w") as file:
        if layout == "records":
            record = np.dtype(list(zip(names, ["u4", "u2", "u2", "u1"])), align=True)
            put(file, "methylation_data", np.array(list(zip(*columns)), record), kind)
            return
        parent = file if layout == "root" else file.create_group("methylation_data")
        for name, values, dtype in zip(names, columns, ["u4", "u4", "u4", "u1"]):
            put(parent, name, values.astype(dtype), kind)


def text_lines(form, chromosome, columns):
    for at, m, u, tnc in zip(*(column.astype(int).tolist() for column in columns)):
        start, strand, percent = f"chr{chromosome}\t{at - 1}\t{at}", "+-"[tnc > 0], 100 * m / READS
        tail = f"{READS}\t{strand}\t{at - 1}\t{at}\t0,0,0\t{READS} {percent:.0f}"
        yield {"bismark.cov.gz": f"{chromosome}\t{at}\t{at}\t{percent:.0f}\t{m}\t{u}",
               "bedGraph": f"{start}\t{percent}",
               "fraction.bedGraph": f"{start}\t{m / READS}",
               "zero.cov": f"{start}\t{percent:.0f}\t{m}\t{u}",
               "bed": f"{start}\th\t{tail} {m // 3} 0\n{start}\tm\t{tail} {m - m // 3} 0"}[form]


def write_samples(sample):
    for layout, kind in [("group", 32001), ("group", 32015), ("root", None), ("centroid", "gzip"),
                         ("records", 32015), ("records", "gzip")]:
        folder = f"calls/{layout}_{kind}/{sample}"
        os.makedirs(folder)
        for name in positions:
            prefix = "chr" if layout == "root" else ""
            write_hdf5(f"{folder}/{prefix}{name}-CG.h5", cytosines(sample, name), layout, kind)
    for form in ["bismark.cov.gz", "bedGraph", "fraction.bedGraph", "zero.cov", "bed"]:
        os.makedirs(f"calls/{form}", exist_ok=True)
        lines = [line for name in positions
                 for line in text_lines(form, name, cytosines(sample, name))]
        text = ("track type=bedGraph\n" if "Graph" in form else "") + "\n".join(lines) + "\n"
        with open(f"calls/{form}/{sample}.{form.replace('fraction.', '')}", "wb") as file:
            file.write(gzip.compress(text.encode()) if form.endswith("gz") else text.encode())


def listed(groups, rows=range(80), shift=0):
    return [{"probe_id": f"cg{g:08}", "chrom": markers[g][0],
             "pos": int(positions[markers[g][0]][markers[g][1]]) + shift,
             "betas": {name: betas[g, own].mean() for name, own in groups.items()}} for g in rows]


def node(rows=range(80), **groups):
    return {"children": list(groups), "markers": listed(groups, rows)}


def write_json(path, contents):
    with open(path, "w") as file:
        json.dump(contents, file)


for mix in MIXES:
    write_samples(mix)
leaves = {name: [j] for j, name in enumerate(TYPES)}
write_json("flat.json", {"schema_version": 1, "genome_build": "hg38", "markers": listed(leaves)})
write_json("shifted.json", {"markers": listed(leaves, shift=2)})
write_json("blood.json", {"markers": listed({name: leaves[name] for name in TYPES[:6]})})
write_json("tree.json", {"schema_version": 2, "analyte_trees": {"cfdna": "plasma"}, "nodes": {
    "plasma": node(immune=list(range(6)), tumor_fraction=[6]),
    "immune": node(lymphoid=[0, 1, 2, 3], myeloid=[4, 5]),
    "lymphoid": node(CD8T=[0], CD4T=[1], NK=[2], Bcell=[3]),
    "myeloid": node(Mono=[4], Neu=[5])}})
with open("cases.csv", "w") as cases:
    cases.write("sample\nb\nlost\na\n")
write_json("project.json", {
    "project_name": "study", "output_base": "results", "samples_base_path": "calls/records_32015",
    "controls": {"label": "healthy", "groups": [{"label": "all", "sample_paths": ["a"]}]},
    "diseases": {"groups": [{"label": "ill", "stages": [
        {"label": "early", "sample_paths": ["cases.csv"]}]}]},
    "regulatory": {"primary_analyte": "Plasma"},
    "actionConfig": {"cell_deconvolution": {
        "contexts": ["CG"], "marker_min_coverage": 4, "min_marker_fraction": 0.25,
        "seed_basis_path": "flat.json", "hierarchy_basis_path": "tree.json"}}})
