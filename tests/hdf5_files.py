"""Writes AnnData and 10x files with h5py, and checks that h5py reads decant's results."""

import json
import os
import sys

import h5py
import numpy as np

COUNTS = np.array([[10, 200, 3], [0, 50, 7]], dtype="f4")
GENES = ["CD3E", "LYZ", "SEPTIN6"]
IDS = ["x", "y", "z"]
SAMPLES = ["s1", "s2"]


def put_compressed(parent, name, rows, attributes):
    group = parent.require_group(name)
    group.create_dataset("data", data=rows[rows != 0], compression="gzip")
    group["indices"] = np.nonzero(rows)[1].astype("i4")
    group["indptr"] = np.append(0, np.cumsum((rows != 0).sum(axis=1))).astype("i4")
    group.attrs.update(attributes)


def put_csr(parent, name, rows):
    put_compressed(parent, name, rows, {"encoding-type": "csr_matrix", "shape": rows.shape})


def put_frame(parent, name, index, key="_index"):
    group = parent.create_group(name)
    group.attrs["_index"] = key
    group[key] = index
    return group


def start(path, genes=GENES):
    file = h5py.File(path, "w")
    put_frame(file, "obs", SAMPLES)
    put_frame(file, "var", genes, "gene")
    return file


def write_anndata():
    with start("good/dense.h5ad") as file:
        file["X"] = COUNTS
    with start("good/csc_layer.h5ad") as file:
        file["X"] = np.log1p(COUNTS)
        attributes = {"encoding-type": "csc_matrix", "shape": COUNTS.shape}
        put_compressed(file, "layers/counts", COUNTS.T, attributes)
    with start("good/raw.h5ad", ["x"]) as file:
        file["X"] = np.log1p(COUNTS[:, :1])
        put_csr(file, "raw/X", COUNTS)
        var = put_frame(file, "raw/var", IDS)
        var["feature_name/categories"] = GENES[::-1]
        var["feature_name/codes"] = np.array([2, 1, 0], dtype="i1")
    with start("good/nullable.h5ad") as file:
        del file["var/gene"]
        file["var/gene/values"] = GENES
        file["var/gene/mask"] = [False] * 3
        put_csr(file, "X", COUNTS)
    with start("good/version_0.7.h5ad", IDS) as file:
        file["var/gene_symbols"] = np.array([2, 1, 0], dtype="i1")
        file["var/__categories/gene_symbols"] = GENES[::-1]
        put_csr(file, "X", COUNTS)
    with h5py.File("good/version_0.6.h5ad", "w") as file:
        for name, index in (("obs", SAMPLES), ("var", GENES)):
            file[name] = np.array([(1, x) for x in index], dtype=[("n", "f4"), ("index", "S9")])
        attributes = {"h5sparse_format": "csr", "h5sparse_shape": COUNTS.shape}
        put_compressed(file, "X", COUNTS, attributes)


def write_tenx():
    for group, ids, names in (
        ("matrix", "features/id", "features/name"),
        ("GRCh38", "genes", "gene_names"),
    ):
        with h5py.File(f"good/{group}.h5", "w") as file:
            put_compressed(file, group, COUNTS.astype("u4"), {})
            for name, values in ((ids, IDS), (names, GENES), ("barcodes", SAMPLES)):
                file[group][name] = np.array(values, dtype="S")
            file[group]["shape"] = COUNTS.T.shape


def write_bad():
    for name, array, value in (("wrapped", "indptr", -(2**31)), ("outside", "indices", 3)):
        with start(f"{name}.h5ad") as file:
            put_csr(file, "X", COUNTS)
            file["X"][array][-1] = value
    with start("logged.h5ad") as file:
        file["X"] = np.log1p(COUNTS)
        file.create_group("uns/log1p")


def check(folder):
    with h5py.File(f"{folder}/result.h5") as file:
        assert file.attrs["decant_format"] == 1
        assert json.loads(file["provenance"][0])["options"]["genes"] == "100"
        for name in ("bulk", "fractions"):
            text = np.loadtxt(f"{folder}/{name}.tsv", dtype=str, delimiter="\t")
            assert list(file[name]["rows"].asstr()) == list(text[1:, 0])
            assert list(file[name]["columns"].asstr()) == list(text[0, 1:])
            assert np.allclose(file[name]["values"][:], text[1:, 1:].astype(float))
        text = np.loadtxt(f"{folder}/edges.tsv", dtype=str, delimiter="\t", skiprows=1)
        source = file["edges/source"]
        assert list(source["categories"].asstr()[:][source["codes"][:]]) == list(text[:, 1])


def write_positions(sheet):
    spots = np.loadtxt(sheet, dtype=str, delimiter="\t", skiprows=1)[::-1]
    places = 100 * spots[:, 4:6].astype(int)
    rows = "".join(f"{name},1,0,0,{x},{y}\n" for name, (x, y) in zip(spots[:, 0], places))
    header = "barcode,in_tissue,array_row,array_col,pxl_row_in_fullres,pxl_col_in_fullres\n"
    with open("tissue_positions.csv", "w") as new, open("tissue_positions_list.csv", "w") as old:
        new.write(header + rows)
        old.write(rows)
    with h5py.File("spots.h5ad", "w") as file:
        put_frame(file, "obs", spots[:, 0].tolist())
        file["obsm/spatial"] = places


if __name__ == "__main__":
    if sys.argv[1] == "write":
        os.mkdir("good")
        write_anndata()
        write_tenx()
        write_bad()
    elif sys.argv[1] == "positions":
        write_positions(sys.argv[2])
    else:
        check(sys.argv[2])
