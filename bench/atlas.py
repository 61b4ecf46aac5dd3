#!/usr/bin/python3
"""A simulated atlas, and the same summary of it by anndata and SciPy in memory.

Usage: atlas.py write FILE CELLS GENES_PER_CELL [gzip] | atlas.py summarise FILE
"""

import sys

import anndata
import h5py
import numpy as np
import pandas as pd
import scipy.sparse

GENES, TYPES, DONORS, PIECE = 20_000, 12, 20, 5_000


def write(path: str, cells: int, per_cell: int, compression: str = "") -> None:
    """Cells of all types and donors come in random order."""
    random = np.random.default_rng(1)
    types = random.integers(TYPES, size=cells)
    obs = pd.DataFrame(index=[f"cell{i}" for i in range(cells)])
    obs["cell_type"] = pd.Categorical.from_codes(types, [f"type{j}" for j in range(TYPES)])
    donors = random.integers(DONORS, size=cells)
    obs["donor"] = pd.Categorical.from_codes(donors, [f"d{r}" for r in range(DONORS)])
    var = pd.DataFrame(index=[f"gene{g}" for g in range(GENES)])
    anndata.AnnData(obs=obs, var=var).write_h5ad(path)
    levels = np.exp(random.normal(-1, 1, (TYPES, GENES)))
    stride = GENES // per_cell
    with h5py.File(path, "a") as file:
        matrix = file.create_group("X")
        matrix.attrs.update({"encoding-type": "csr_matrix", "encoding-version": "0.1.0",
                             "shape": (cells, GENES)})
        matrix["indptr"] = np.arange(cells + 1) * per_cell
        layout = {"shape": (cells * per_cell,), "chunks": True, "compression": compression or None}
        indices = matrix.create_dataset("indices", dtype="i4", **layout)
        data = matrix.create_dataset("data", dtype="f4", **layout)
        for first in range(0, cells, PIECE):
            own = types[first:first + PIECE, None]
            steps = random.integers(stride, size=(len(own), per_cell))
            genes = np.arange(per_cell) * stride + steps
            run = slice(first * per_cell, first * per_cell + genes.size)
            indices[run] = genes.ravel()
            data[run] = 1 + random.poisson(levels[own, genes]).ravel()


def summarise(path: str) -> None:
    """Means per type and donor, and mean squares, as two sparse products."""
    atlas = anndata.read_h5ad(path)
    groups = atlas.obs.groupby(["cell_type", "donor"], observed=True).ngroup().to_numpy()
    weights = (1 / np.bincount(groups)[groups]).astype("f4")
    members = scipy.sparse.csr_matrix((weights, (groups, np.arange(len(groups)))))
    means = (members @ atlas.X).toarray()
    np.square(atlas.X.data, out=atlas.X.data)
    print((members @ atlas.X).toarray().sum(), means.var(axis=0).sum())


if sys.argv[1] == "write":
    write(sys.argv[2], int(sys.argv[3]), int(sys.argv[4]), *sys.argv[5:])
else:
    summarise(sys.argv[2])
