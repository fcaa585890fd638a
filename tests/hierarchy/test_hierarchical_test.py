from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import stats
from scipy.cluster.hierarchy import linkage

import locuswise as lw
from locuswise import columns, io
from locuswise.hierarchy import test_adjusted
from locuswise.hierarchy.chromosome import Chromosomes
from locuswise.matrix.packed import PackedMatrix, pack
from locuswise.structure import adjust

CAUSES = [40, 430, 720]


@pytest.fixture(scope="module")
def genotypes():
    return lw.simulate_genome(600, 1200, chromosomes=4, min_frequency=0.15, seed=3).genotypes


def trait(genotypes, causes=CAUSES, effect=0.5, seed=0):
    values = genotypes.matrix.centred(np.array(causes, int))
    noise = np.random.default_rng(seed).standard_normal(genotypes.matrix.shape[0])
    return effect * np.sum(values / values.std(axis=1, keepdims=True), axis=0) + noise


def run(genotypes, y, **options):
    return lw.hierarchical_test(genotypes, y, **{"n_pcs": 2, "correction": "loco"} | options)


def sets(result):
    return [
        set(group) for group in result.members.group_by("group", maintain_order=True).agg("index")["index"].to_list()
    ]


def causes_found(result, causes=CAUSES):
    return [sorted(group & set(causes)) for group in sets(result)]


def with_calls(genotypes, calls):
    return replace(genotypes, matrix=PackedMatrix(pack(calls), calls.shape[1]))


@pytest.mark.parametrize("correction", ["loco", "lmm", "psc"])
@pytest.mark.parametrize("binary", [False, True])
def test_each_cause_gets_a_small_group_of_its_own(genotypes, correction, binary):
    y = trait(genotypes, effect=0.8 if binary else 0.5)
    result = run(genotypes, y > 0.5 if binary else y, correction=correction)
    assert result.test == "leave-out"
    assert causes_found(result) == [[cause] for cause in CAUSES]
    assert result.groups["size"].max() < 40


def test_the_tables_agree_with_each_other_and_with_the_truth(genotypes, tmp_path):
    position = genotypes.variants["base_pair_location"][CAUSES[0]]
    (tmp_path / "genes.bed").write_text(f"chr1\t{position - 1}\t{position}\tFirst\nchr2\t0\t1\tFar\n")
    y = trait(genotypes)
    result = run(genotypes, y, genes=tmp_path / "genes.bed")
    groups, nodes = result.groups, result.nodes
    assert tuple(groups.columns[:10]) == columns.GROUPS
    assert tuple(result.members.columns) == columns.GROUP_MEMBERS
    assert groups["genes"].to_list() == ["First", "intergenic", None]
    assert groups["r_squared"].to_list() == pytest.approx([0.25 / y.var()] * 3, abs=0.05)
    for row, members in zip(groups.to_dicts(), sets(result), strict=True):
        places = genotypes.variants[sorted(members)]["base_pair_location"]
        assert (row["size"], row["start"], row["end"]) == (len(members), places.min(), places.max())
        assert row["lead_index"] in members
        assert nodes.row(row["node"], named=True).items() >= {k: row[k] for k in ("group", "p_value", "size")}.items()
    below = nodes.join(nodes, left_on="parent", right_on="node", suffix="_parent")
    assert below["significant_parent"].all()
    assert (below["p_value"] >= below["p_value_parent"]).all()
    assert nodes["significant"].equals(nodes["p_value"] <= 0.05)
    assert nodes.filter(depth=2)["chromosome"].to_list() == ["1", "2", "3", "4"]


def test_a_chromosomes_p_value_is_simes_on_t_tests_given_the_other_chromosomes_picks(genotypes):
    y = trait(genotypes, [430], effect=0.4) + trait(genotypes, [720], seed=1)
    adjustment = adjust(io.as_study(genotypes, y, maf=0), correction="loco", n_pcs=2, transform="none")
    chromosomes = Chromosomes(adjustment, [adjustment.testable(adjustment.responses[0])])
    index = int(chromosomes.block_of[430])
    block, picks = adjustment.blocks[index], chromosomes.elsewhere[0].picks[index]
    assert 720 in picks
    assert not set(picks) & set(block.columns)
    design = np.column_stack([np.ones(600), adjustment.structure.pcs(block), genotypes.matrix.centred(picks).T])
    both = np.column_stack([y, genotypes.matrix.centred(block.columns).T])
    r = np.corrcoef((both - design @ np.linalg.lstsq(design, both)[0]).T)[0, 1:]
    dof = 599 - design.shape[1]
    simes = stats.false_discovery_control(2 * stats.t.sf(np.abs(r) * np.sqrt(dof / (1 - r**2)), dof)).min()
    [(_, chromosome)] = chromosomes.build(index, [0])
    assert chromosome.p_value(block.columns, 1.0) == pytest.approx(simes, rel=1e-5)


def test_identical_variants_end_in_one_group_wherever_they_lie(genotypes):
    calls = genotypes.matrix.values(slice(None))
    calls[200], calls[1150] = 2 - calls[40], calls[720]
    result = run(with_calls(genotypes, calls), trait(genotypes))
    assert causes_found(result, [*CAUSES, 200, 1150]) == [[40, 200], [430], [720, 1150]]
    assert result.groups["chromosome"].to_list() == ["1", "2", None]
    assert any("Check the map" in note.message for note in result.notes)


@pytest.mark.parametrize("label", ["0", "4"])
@pytest.mark.parametrize("correction", ["loco", "lmm"])
def test_a_proxy_that_is_unplaced_or_misplaced_does_not_hide_its_locus(genotypes, label, correction):
    calls = genotypes.matrix.values(slice(None))
    calls[1199] = np.r_[calls[40, :-6], 2 - calls[40, -6:]]
    variants = genotypes.variants.with_columns(genotypes.variants["chromosome"].clone().scatter(1199, label))
    result = run(replace(with_calls(genotypes, calls), variants=variants), trait(genotypes), correction=correction)
    assert causes_found(result, [*CAUSES, 1199]) == [[40, 1199], [430], [720]]
    assert result.groups["chromosome"][0] == ("1" if label == "0" else None)


def test_the_curved_effect_of_a_major_locus_gives_no_second_group(genotypes):
    calls = genotypes.matrix.values(slice(None))
    calls[430] = np.random.default_rng(0).binomial(2, 0.4, 600)
    calls[431] = calls[430] == 2
    calls[431, :30] = 1 - calls[431, :30]
    y = np.exp(1.2 * calls[430] + 0.6 * np.random.default_rng(1).standard_normal(600))
    assert sets(run(with_calls(genotypes, calls), y)) == [{430}]


def test_the_order_of_variants_and_the_number_of_threads_change_nothing(genotypes):
    order, y = np.random.default_rng(0).permutation(1200), trait(genotypes)
    shuffled = replace(genotypes, matrix=genotypes.matrix.take(columns=order), variants=genotypes.variants[order])
    first, second = run(genotypes, y, threads=1), run(shuffled, y, threads=2)
    assert_frame_equal(first.nodes, second.nodes, rel_tol=1e-2, abs_tol=0)
    assert_frame_equal(first.members.drop("index"), second.members.drop("index"))


@pytest.mark.parametrize("correction", ["loco", "lmm"])
def test_traits_together_equal_traits_alone_and_share_the_level(genotypes, correction):
    traits = {f"t{seed}": trait(genotypes, seed=seed) for seed in range(7)}
    traits["t6"][:80] = np.nan
    together = run(genotypes, traits, adjust_over="trait", correction=correction).groups
    for name in "t0", "t6":
        alone = run(genotypes, {name: traits[name]}, correction=correction).groups
        assert_frame_equal(
            *(t.drop("group", "node", "p_value") for t in (together.filter(trait=name), alone)), rel_tol=0.01
        )
        assert np.log(together.filter(trait=name)["p_value"].to_numpy()) == pytest.approx(
            np.log(alone["p_value"]), abs=0.3
        )
    shared = run(genotypes, traits, alpha=0.35, correction=correction).groups
    assert shared["p_value"].to_list() == pytest.approx(7 * together["p_value"].to_numpy())


def test_noise_gives_empty_tables_with_their_columns(genotypes):
    result = run(genotypes, trait(genotypes, []))
    assert result.groups.is_empty()
    assert result.members.schema["variant"] == pl.String
    assert result.nodes["significant"].to_list() == [False, False]


def test_a_trait_that_is_one_variant_gives_that_variant_alone(genotypes):
    values = genotypes.matrix.values(np.array([430]))[0]
    for y, kind in (values, "quantitative"), (values > 0, "binary"):
        result = run(genotypes, y, trait_type=kind, transform="none")
        assert causes_found(result) == [[430]]
        assert result.groups["p_value"][0] > 0


def test_every_kind_of_tree_finds_the_causes(genotypes, tmp_path):
    y, names = trait(genotypes), genotypes.variants["variant"]
    labels = pl.DataFrame(
        {"pathway": [f"P{i // 50 % 3}" for i in range(1200)], "gene": [f"G{i // 50}" for i in range(1200)]}
    )
    labels.with_columns(SNP=names)[:1000].reverse().write_csv(tmp_path / "labels.csv")
    merges = linkage(np.arange(1200.0)[:, None] ** 1.01, "complete")
    results = [
        run(genotypes, y, tree=tree)
        for tree in ("position", merges, labels, labels.to_numpy(), tmp_path / "labels.csv")
    ]
    for result in results:
        assert causes_found(result) == [[cause] for cause in CAUSES]
    assert all(max(group) - min(group) < len(group) + 20 for result in results[:2] for group in sets(result))
    assert all(result.groups["label"].to_list() == ["P0/G0", "P2/G8", "P2/G14"] for result in results[2:])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alpha": 1}, "--alpha"),
        ({"test": "lasso"}, "--test must be one of"),
        ({"adjust_over": "all"}, "--adjust-over"),
        ({"n_splits": 0}, "splits"),
        ({"tree": "positions"}, "--tree must be"),
        ({"tree": ["a", "b"]}, "a row for each of the 1,200"),
        ({"tree": np.zeros((5, 4))}, "not a linkage"),
        ({"tree": {"variant": ["snp1", "snp1"], "gene": ["a", "b"]}}, "snp1 in several groups"),
        ({"tree": {"variant": ["rs1"], "gene": ["a"]}}, "none of the tree's variants"),
    ],
)
def test_a_bad_option_is_refused_by_name(genotypes, options, message):
    with pytest.raises(lw.InputError, match=message):
        run(genotypes, trait(genotypes), **options)


@pytest.mark.parametrize("options", [{"test": "leave-out"}, {"tree": "position"}])
def test_what_needs_a_map_is_refused_without_one(genotypes, options):
    with pytest.raises(lw.InputError, match="--map"):
        lw.hierarchical_test(genotypes.matrix.values(slice(50)).T, trait(genotypes), correction="none", **options)


def test_the_mice_show_their_known_loci(shared):
    mice = shared / "data/mice"
    files = {"pheno": mice / "traits.csv", "covar": mice / "covariates.csv"}
    study = io.read_study(mice / "mice.bed", **files, trait=["hdl", "alp"], chr=["1", "4", "7", "X"])
    groups = test_adjusted(adjust(study)).groups.sort("r_squared").group_by("trait").last()
    assert groups.filter(trait="hdl").select(pl.col("chromosome").eq("1") & (pl.col("start") > 85e6)).item()
    assert groups.filter(trait="alp")["chromosome"].item() == "4"
