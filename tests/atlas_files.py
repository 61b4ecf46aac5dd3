"""Writes one small atlas in many layouts, with the tables that it should give."""

import os

import h5py
import numpy as np

CELLS, GENES = 900, 60
TYPES = ["B", "CD4-positive, alpha-beta T cell", "T/NK"]
random = np.random.default_rng(1)
types = random.integers(3, size=CELLS)
donors = random.choice(4, size=CELLS, p=[0.6, 0.2, 0.15, 0.05])
primary = random.random(CELLS) < 0.8
quality = random.random(CELLS).astype("f4")
levels = random.gamma(0.7, 2, (3, GENES))[types] * random.gamma(20, 0.05, (4, GENES))[donors]
counts = random.poisson(levels)
IDS = [f"ENSG{g:011}" for g in range(GENES)]
BARCODES = [f"cell{i}" for i in range(CELLS)]


def put_sparse(group, rows, dtype, index_type="i4", **storage):
    group.create_dataset("data", data=rows[rows != 0].astype(dtype), **storage)
    group.create_dataset("indices", data=np.nonzero(rows)[1].astype(index_type), **storage)
    group["indptr"] = np.append(0, np.cumsum((rows != 0).sum(axis=1))).astype(index_type)


def put_matrix(file, name, values, kind="csr", dtype="f4", **storage):
    group = file.require_group(name)
    group.attrs.update({"encoding-type": kind + "_matrix", "shape": values.shape})
    put_sparse(group, values if kind == "csr" else values.T, dtype, **storage)


def start(path):
    file = h5py.File(path, "w")
    file["obs/_index"] = BARCODES
    file["obs/cell_type/categories"] = TYPES + ["unused"]
    file["obs/cell_type/codes"] = types.astype("i1")
    file["obs/donor"] = donors
    file["obs/is_primary_data"] = primary
    file["obs/quality"] = quality
    for frame in ("var", "raw/var"):
        file[frame + "/_index"] = IDS
        file[frame + "/feature_name"] = [f"SYM{g}" for g in range(GENES)]
    return file


def write_table(path, headings, rows):
    with open(path, "w") as file:
        for row in [headings, *rows]:
            print(*row, sep="\t", file=file)


def write_expected(name, kept):
    means = [np.mean([counts[kept & (types == j) & (donors == r)].mean(axis=0) for r in range(4)],
                     axis=0) for j in range(3)]
    write_table(name, ["gene", *TYPES], zip(IDS, *means))


os.mkdir("atlases")
with start("atlases/raw.h5ad") as atlas:
    put_matrix(atlas, "X", np.log1p(counts))
    put_matrix(atlas, "raw/X", counts, index_type="i8", compression="gzip", chunks=(1000,))
with start("atlases/layer.h5ad") as atlas:
    atlas["X"] = np.log1p(counts)
    put_matrix(atlas, "layers/umi", counts, "csc", "u2")
with start("atlases/dense.h5ad") as atlas:
    atlas["X"] = counts
with start("logged.h5ad") as atlas:
    put_matrix(atlas, "X", np.log1p(counts))
with h5py.File("atlases/tenx.h5", "w") as atlas:
    put_sparse(atlas.create_group("matrix"), counts, "i4", "i8", compression="gzip", shuffle=True)
    atlas["matrix/shape"] = [GENES, CELLS]
    atlas["matrix/barcodes"] = np.array(BARCODES, dtype="S")
    atlas["matrix/features/id"] = np.array(IDS, dtype="S")
os.mkdir("atlases/mtx")
write_table("atlases/mtx/features.tsv", [IDS[0]], zip(IDS[1:]))
write_table("atlases/mtx/barcodes.tsv", [BARCODES[0]], zip(BARCODES[1:]))
write_table("atlases/mtx/matrix.mtx", ["%%MatrixMarket matrix coordinate integer general"],
            [(GENES, CELLS, np.count_nonzero(counts))]
            + [(g + 1, i + 1, counts[i, g]) for g, i in zip(*np.nonzero(counts.T))])
write_table("atlases/table.tsv", ["gene", *BARCODES], zip(IDS, *counts))
write_table("labels.tsv", ["barcode", "cell_type", "donor"],
            sorted(zip(BARCODES, np.array(TYPES)[types], donors), key=lambda row: row[1]))
write_expected("all.tsv", types >= 0)
write_expected("filtered.tsv", primary & (quality > 0.25))
write_expected("primary.tsv", primary)
