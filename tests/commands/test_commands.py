import inspect
import os
import subprocess
import sys
from typing import Literal, get_args, get_origin

import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure

import locuswise as lw
from locuswise import columns, io
from locuswise.cli import execute
from locuswise.inference.methods import Bootstrapped, StabilitySelection
from locuswise.pipeline import commands
from locuswise.pipeline.signatures import options_of


def test_the_demo_finds_the_planted_loci_and_can_be_repeated(tmp_path, capsys, monkeypatch):
    assert execute(["demo", "--out", str(tmp_path)]) == 0
    results = lw.read_results(tmp_path)
    found = set(results.table("causal")["variant"]) & set(results.members["variant"])
    assert len(found) >= 8
    last = capsys.readouterr().out.splitlines()[-1]
    assert last == f"Against the truth: found {len(found)} of 10 planted loci, with 0 false groups."
    monkeypatch.setattr("locuswise.pipeline.demonstration._SAMPLES", 100)
    monkeypatch.setattr("locuswise.pipeline.demonstration._VARIANTS", 500)
    assert lw.demo(out=tmp_path).record["study"]["samples"] == 100


def test_the_demo_does_not_replace_a_real_result(results):
    with pytest.raises(lw.InputError, match="--overwrite"):
        lw.demo(out=results.folder)


def test_run_writes_what_the_functions_return(study, results):
    genotypes = lw.read_genotypes(study / "study.bed")
    y, covariates = (io.read_result(study / name).drop("FID", "IID") for name in ("traits.tsv", "covariates.tsv"))
    scans = lw.scan(genotypes, y, covariates=covariates)
    for name, scan in scans.traits.items():
        assert tuple(results.scan(name).columns) == columns.SCAN
        np.testing.assert_allclose(results.scan(name)["p_value"], scan.table["p_value"], rtol=1e-7)
        assert results.trait(name)["scan"]["inflation"] == pytest.approx(scan.inflation)
    groups = lw.hierarchical_test(genotypes, y, covariates=covariates)
    assert results.members.equals(groups.members)
    assert len(results.groups) >= 4
    assert results.record["correction"]["name"] == scans.correction
    assert {path.name for path in results.folder.iterdir()} == {"run.json", *results.record["files"]}


def test_the_ld_of_each_locus_is_the_squared_correlation_with_its_lead(study, results):
    genotypes = lw.read_genotypes(study / "study.bed")
    for group, lead in results.groups.select("group", "lead_index").rows():
        locus = results.table("loci").filter(group=group)
        shown = genotypes.variants["variant"].is_in(locus["variant"].to_list()).arg_true().to_numpy()
        x = genotypes.matrix.values(np.r_[lead, shown])
        np.testing.assert_allclose(locus["r_squared"], np.corrcoef(x)[0, 1:] ** 2, atol=1e-4)
        assert locus.filter("lead")["variant"].item() == genotypes.variants["variant"][lead]


def test_scan_and_hier_are_the_two_halves_of_run(study, results, tmp_path):
    options = {"pheno": str(study / "traits.tsv"), "covar": study / "covariates.tsv"}
    scan = commands.scan(study / "study", out=tmp_path / "scan", trait="trait2", threads=2, **options)
    np.testing.assert_allclose(scan.scan()["beta"], results.scan("trait2")["beta"], rtol=1e-4, atol=1e-6)
    assert "report.html" not in scan.record["files"]
    assert lw.hier(study / "study", out=tmp_path / "hier", **options).members.equals(results.members)


def test_pca_separates_the_true_populations(study, tmp_path):
    pcs = commands.pca(study / "study.bed", pcs=2, out=tmp_path).table("pcs")
    assert pcs.columns == ["sample", "PC1", "PC2"]
    labelled = pcs.with_columns(io.read_result(study / "samples.tsv")["population"])
    within = labelled.select((pl.col("PC1", "PC2") - pl.col("PC1", "PC2").mean().over("population")).var())
    assert max(within.row(0)) < 0.3 * pcs["PC1"].var()


def test_a_design_goes_through_the_bias_aware_scan_and_the_comparison(tmp_path):
    data = lw.simulate("structured", samples=300, variants=30, causal=1, out=tmp_path / "data").folder
    options = {"correction": "cpc", "scale": "center", "pcs": 3, "compare": True, "bias_bound": 0, "sigma": 1}
    results = commands.scan(data / "variables.tsv", pheno=data / "traits.tsv", out=tmp_path / "out", **options)
    first, both = results.scan().row(0, named=True), results.table("comparison.trait1").row(0, named=True)
    assert first["bias_aware_ci_low"] < 1 < first["bias_aware_ci_high"]
    assert both["cpc_beta"] == pytest.approx(first["beta"])
    assert both["psc_standard_error"] > 3 * both["cpc_standard_error"]


def test_convert_names_its_files(study, tmp_path, capsys):
    assert execute(["convert", str(study / "study.bed"), "--chr", "2", "--out", str(tmp_path / "two")]) == 0
    assert capsys.readouterr().out.endswith("two.bed\n")
    assert set(lw.read_genotypes(tmp_path / "two.bed").variants["chromosome"]) == {"2"}


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        (["--trait", "height"], "height"),
        (["--correction", "best"], "invalid choice"),
        (["--pcs", "many"], "--pcs"),
        (["--alpha", "5"], "--alpha"),
        (["--threads", "0"], "--threads"),
        (["--memory", "lots"], "--memory"),
        (["--seed", "-1"], "--seed"),
        (["--covar", "more.tsv"], "only once"),
        (["--bias-bound", "1"], "--correction cpc"),
        (["--sigma", "1"], "--bias-bound"),
        (["--genes", "absent.gff3"], "absent.gff3"),
        (["--overw"], "unrecognized"),
    ],
)
def test_bad_input_gives_one_error_status_2_and_no_folder(arguments, tmp_path, capsys, extra, message):
    assert execute(["run", *arguments, "--out", str(tmp_path / "out"), "--quiet", *extra]) == 2
    out, error = capsys.readouterr()
    assert out == ""
    assert error.startswith("error: ")
    assert message in error
    assert list(tmp_path.iterdir()) == []


def test_a_folder_that_cannot_be_made_is_bad_input(arguments, tmp_path, capsys):
    (tmp_path / "file").touch()
    assert execute(["scan", *arguments, "--out", str(tmp_path / "file" / "out")]) == 2
    assert "can't write to the folder" in capsys.readouterr().err


def test_python_twins_check_their_options(study, tmp_path):
    with pytest.raises(lw.InputError, match="--test can't be 'best'"):
        lw.run(study / "study.bed", out=tmp_path, test="best")
    with pytest.raises(TypeError, match="phenotype"):
        lw.run(study / "study.bed", out=tmp_path, phenotype="traits.tsv")


@pytest.mark.parametrize(
    ("command", "functions"),
    [
        ("run", [lw.scan, lw.hierarchical_test, io.read_study]),
        ("pca", [lw.pca]),
        ("simulate", [lw.simulate_genome, lw.simulate_trait]),
    ],
)
def test_commands_have_the_defaults_and_choices_of_the_functions_on_arrays(command, functions):
    renamed = {"pcs": "n_pcs", "splits": "n_splits"}
    compared = 0
    for option in options_of(commands.COMMANDS[command]):
        name = renamed.get(option.parameter.name, option.parameter.name)
        for function in functions:
            if parameter := inspect.signature(function).parameters.get(name):
                if parameter.default is not parameter.empty:
                    assert (parameter.default or None) == (option.parameter.default or None), name
                if get_origin(parameter.annotation) is Literal:
                    assert set(get_args(parameter.annotation)) == set(option.choices), name
                compared += 1
    assert compared >= 5


@pytest.mark.parametrize("name", ["correction", "test"])
def test_functions_on_arrays_take_the_command_s_registered_choices(name):
    (option,) = (option for option in options_of(commands.COMMANDS["hier"]) if option.parameter.name == name)
    with pytest.raises(lw.InputError, match=f"one of {', '.join(option.choices)}, not"):
        lw.hierarchical_test(np.random.default_rng(0).normal(size=(30, 5)), np.arange(30.0), **{name: "other"})


@pytest.mark.parametrize("name", commands.COMMANDS)
def test_every_command_has_help_with_an_example(name, capsys):
    with pytest.raises(SystemExit, match="0"):
        execute([name, "--help"])
    assert f"\n  locuswise {name} " in capsys.readouterr().out


def imported_by(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "locuswise", *map(str, arguments)]
    process = subprocess.run(command, capture_output=True, text=True, check=True)
    return process.stdout, {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}


def test_help_and_version_load_no_heavy_module():
    for arguments in ["--help"], ["run", "--help"], ["--version"]:
        out, modules = imported_by(*arguments)
        assert not modules & {"numpy", "polars", "rich"}
    assert out == f"locuswise {lw.__version__}\n"


def test_a_scan_loads_nothing_that_draws(arguments, tmp_path):
    _, modules = imported_by("scan", *arguments, "--correction", "none", "--missing", "-9", "--out", tmp_path)
    assert not modules & {"matplotlib", "rich", "jinja2", "scipy.stats", "locuswise.hierarchy"}


def test_a_terminal_gets_progress_bars_and_keeps_its_cursor(tmp_path):
    reader, terminal = pytest.importorskip("pty").openpty()
    command = [sys.executable, "-m", "locuswise", "simulate", "genome", "--variants", "500", "--out", tmp_path]
    with subprocess.Popen(command, stderr=terminal, stdout=subprocess.PIPE, env=os.environ | {"TERM": "xterm"}):
        os.close(terminal)
        shown = b""
        while b"Simulating genotypes" not in shown:
            shown += os.read(reader, 4096)
    os.close(reader)
    assert shown.rfind(b"\x1b[?25h") > shown.rfind(b"\x1b[?25l")
    assert "━".encode() in shown


@pytest.mark.parametrize(
    ("method", "function", "figure"),
    [
        ("desparsified", lw.desparsified_lasso, "intervals"),
        ("multi-split", lw.multi_split, "intervals"),
        ("stability", lw.stability_selection, "stability_paths"),
    ],
)
def test_infer_writes_the_function_s_table_and_its_figure(method, function, figure, tmp_path):
    data = lw.simulate("toeplitz", samples=80, variants=100, causal=2, out=tmp_path / "data").folder
    results = lw.infer(data / "variables.tsv", pheno=data / "traits.tsv", method=method, out=tmp_path / "out")
    expected = function(io.read_result(data / "variables.tsv"), io.read_result(data / "traits.tsv")).table
    column = "selection_frequency" if method == "stability" else "p_adjusted"
    np.testing.assert_allclose(results.table("coefficients")[column], expected[column], rtol=1e-6)
    title = lw.plot(results, figure, ax=Figure().add_subplot()).get_title("left")
    assert title in (results.folder / "report.html").read_text("utf-8")
    assert "x1 for trait1" in results.record["summary"][0]


def test_infer_refuses_another_method_s_option(arguments, tmp_path, capsys):
    assert execute(["infer", *arguments, "--threshold", "0.9", "--out", str(tmp_path)]) == 2
    assert "--threshold does not apply to --method desparsified" in capsys.readouterr().err


def test_infer_s_help_gives_the_methods_own_defaults():
    options = {option.parameter.name: option for option in options_of(commands.infer)}
    defaults = vars(Bootstrapped()) | vars(StabilitySelection())
    for name in "adjust", "resampling", "splits", "expected_false", "threshold":
        assert options[name].help.endswith(f"Default: {defaults[name.replace('splits', 'n_splits')]}.")


def test_hier_counts_the_variants_that_the_filters_drop(study, tmp_path):
    frequency = lw.read_genotypes(study / "study.bed").matrix.values(slice(None)).mean(axis=1) / 2
    notes = lw.hier(study / "study.bed", pheno=study / "traits.tsv", maf=0.111, out=tmp_path).record["notes"]
    (count,) = (note["count"] for note in notes if "not tested" in note["message"])
    assert count == np.sum(np.minimum(frequency, 1 - frequency) < 0.111)
