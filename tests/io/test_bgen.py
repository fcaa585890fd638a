"""BGEN files that the bgen package writes, and its own reading of them."""

import random
from contextlib import suppress
from itertools import combinations_with_replacement

import numpy as np
import pytest

from locuswise import InputError, read_genotypes
from locuswise.io import bgen as reader

N = 37


@pytest.fixture
def write_bgen(tmp_path, needs):
    needs("bgen")
    from bgen import BgenWriter

    def write(*sites, samples=("a", "b"), **form):
        with BgenWriter(tmp_path / "g.bgen", len(sites[0][1]), samples and list(samples), **form) as file:
            for alleles, probabilities, options in sites:
                file.add_variant("v", "rs1", "01", 7, list(alleles), np.array(probabilities, float), **options)
        return tmp_path / "g.bgen"

    return write


def test_bgen_counts_later_alleles_at_any_ploidy_phased_or_not(write_bgen, holds):
    gap = np.nan
    genotypes = read_genotypes(
        write_bgen(
            ("AG", [[0, 0.2, 0.8], [gap] * 3], {}),
            ("AG", [[0.2, 0.8, 1, 0], [0, 1, 0, 1]], {"phased": True}),
            ("AG", [[0.4, 0.6, gap], [0, 1, 0]], {"ploidy": np.array([1, 2], np.uint8)}),
            ("AGT", [[0, 0, 1, 0, 0, 0], [0, 0, 0, 0.2, 0.8, 0]], {}),
        )
    )
    holds(genotypes, [[1.8, None], [0.8, 2], [1.2, 1], [2, 0.8], [0, 1]])
    assert genotypes.variants["effect_allele"].to_list() == list("GGGGT")
    holds(read_genotypes(write_bgen(("AG", [[0, 0, 0, 1, 0], [0, 1, 0, 0, 0]], {"ploidy": 4}))), [[3, 1]])


def test_bgen_ids_are_never_invented(write_bgen, save):
    path = write_bgen(("AG", [[0, 1, 0], [1, 0, 0]], {}), samples=None)
    with pytest.raises(InputError, match=r"no sample IDs.*--sample"):
        read_genotypes(path)
    listed = "ID_1 ID_2 missing sex\n0 0 0 D\nf 1 0 2\nf 2 0 1\n"
    assert read_genotypes(path, sample=save("other.txt", listed)).samples.rows() == [("f", "1", 2), ("f", "2", 1)]
    save("g.sample", listed)
    assert read_genotypes(path).samples["sample"].to_list() == ["1", "2"]
    with pytest.raises(InputError, match="each of the 2 samples"):
        read_genotypes(path, sample=save("long.txt", listed + "f 3 0 1\n"))
    save("g.bgen", path.read_bytes()[:-5])
    with pytest.raises(InputError, match="truncated"):
        read_genotypes(path)


def copies_in_each_column(ploidy, alleles, phased):
    if phased:
        return np.tile(np.eye(alleles), (ploidy, 1))
    genotypes = sorted(combinations_with_replacement(range(alleles), ploidy), key=lambda genotype: genotype[::-1])
    return np.array([np.bincount(genotype, minlength=alleles) for genotype in genotypes])


def random_site(rng, alleles, ploidies, phased, bits):
    width = len(copies_in_each_column(ploidies.max(), alleles, phased))
    probabilities = np.full((N, width), np.nan)
    for row, ploidy in zip(probabilities[1:], ploidies[1:], strict=True):
        size = len(copies_in_each_column(ploidy, alleles, phased))
        row[:size] = rng.dirichlet(np.ones(alleles), ploidy).ravel() if phased else rng.dirichlet(np.ones(size))
    return "ACGT"[:alleles], probabilities, {"ploidy": ploidies.astype(np.uint8), "phased": phased, "bit_depth": bits}


def random_sites(rng):
    kinds = [(alleles, ploidies) for alleles in (2, 3, 4) for ploidies in (np.full(N, 2), rng.integers(1, 4, N))]
    return [
        random_site(rng, *kind, phased, bits) for kind in kinds for phased in (False, True) for bits in (3, 8, 16, 27)
    ]


@pytest.mark.parametrize("compression", [None, "zlib", "zstd"])
def test_dosages_are_those_of_the_package_s_probabilities(write_bgen, monkeypatch, compression):
    from bgen import BgenReader

    monkeypatch.setattr(reader, "_SITES_AT_ONCE", 5)
    path = write_bgen(*random_sites(np.random.default_rng(0)), samples=map(str, range(N)), compression=compression)
    expected = []
    for site in BgenReader(path):
        copies = [copies_in_each_column(ploidy, len(site.alleles), site.is_phased) for ploidy in site.ploidy]
        rows = zip(site.probabilities, copies, site.ploidy, strict=True)
        expected.extend(np.transpose([row[: len(own)] @ own / ploidy for row, own, ploidy in rows])[1:])
    genotypes = read_genotypes(path)
    assert genotypes.ploidy == 3
    np.testing.assert_allclose(genotypes.matrix.values(slice(None)), 3 * np.array(expected), atol=1e-4)


@pytest.mark.parametrize("compression", [None, "zlib"])
def test_version_1_1(write_bgen, holds, compression):
    sites = ("AG", [[0, 0.25, 0.75], [np.nan] * 3], {}), ("CT", [[1, 0, 0], [0, 1, 0]], {})
    genotypes = read_genotypes(write_bgen(*sites, layout=1, compression=compression))
    holds(genotypes, [[1.75, None], [0, 1]])
    assert genotypes.variants.drop("note").rows() == [("rs1", "01", 7, "G", "A"), ("rs1", "01", 7, "T", "C")]


@pytest.mark.parametrize("compression", [None, "zlib", "zstd"])
def test_a_damaged_file_gives_a_result_or_a_clear_error(write_bgen, save, compression):
    sites = random_sites(np.random.default_rng(1))[1::9]
    whole = write_bgen(*sites, samples=map(str, range(N)), compression=compression).read_bytes()
    source, results = random.Random(0), 0
    for _ in range(300):
        data = bytearray(whole)
        data[source.randrange(source.choice([400, len(data)]))] = source.choice([0, 1, 255, source.randrange(256)])
        with suppress(InputError):
            values = read_genotypes(save("g.bgen", bytes(data[: source.choice([None, None, -9])]))).matrix.values(
                slice(None)
            )
            assert not (values < 0).any()
            results += 1
    assert 0 < results < 300
