"""Antibodies and other features beside the genes are variables, but no part of the depth."""

import io

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import phsic_fast as pf


def of_genes(pairs, genes):
    pairs = pairs[pairs.x.isin(genes) & pairs.y.isin(genes)].sort_values(["x", "y"])
    return pairs[["n", "strength", "spearman"]].to_numpy()


@pytest.mark.slow
def test_depth_comes_from_the_genes_alone(rng):
    genes = rng.poisson(0.5 * rng.lognormal(0, 0.6, (100, 1)) * rng.uniform(0.3, 2, 40))
    tags = rng.poisson(8 * rng.lognormal(0, 0.6, (100, 1)), (100, 12))
    cells = anndata.AnnData(sparse.csr_array(np.hstack([genes, tags])))
    cells.var["feature_types"] = ["Gene Expression"] * 40 + ["Antibody Capture"] * 12
    both, alone = (pf.screen(table, top=None) for table in (cells, cells[:, :40]))
    assert both.attrs["given"] == ["sequencing depth"]
    assert len(both) == 52 * 51 // 2
    names = cells.var_names[:40]
    np.testing.assert_allclose(of_genes(both, names), of_genes(alone, names), atol=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("flags", [[], ["--exclude", "Tag1_protein,Tag2_protein,Tag3_protein"]])
def test_a_10x_folder_with_antibodies(data, command, flags):
    both, alone = (
        pd.read_csv(
            io.StringIO(command("screen", data / "declared" / name, "--top", "all", *more)[1])
        )
        for name, more in (("antibodies.10x", flags), ("antibodies_removed.10x", []))
    )
    genes = {*alone.x, *alone.y}
    np.testing.assert_allclose(of_genes(both, genes), of_genes(alone, genes), atol=1e-9)
    assert both[both.x.isin(genes) & both.y.isin(genes)].iloc[0, :2].tolist() == ["Gene1", "Gene2"]
