"""An interrupted run goes on from its finished blocks, and only if nothing has changed."""

import os
import random
import subprocess
import sys
import time
from contextlib import contextmanager

import numpy as np
import pytest

import locuswise as lw
from locuswise import checkpoints, progress
from locuswise.association import scanning
from locuswise.hierarchy import testing
from locuswise.lasso import design, solver
from locuswise.pipeline import steps


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "WORTH_SAVING_AFTER", 0)
    size = {"samples": 400, "variants": 2000, "chromosomes": 10, "siblings": 0.8, "causal": 3, "heritability": 0.5}
    return lw.simulate("genome", out=tmp_path / "study", **size).folder


@pytest.fixture
def scanned(monkeypatch):
    """The blocks that were scanned, not loaded."""
    blocks, scan = [], scanning._Scanner.__call__
    monkeypatch.setattr(scanning._Scanner, "__call__", lambda self, task: blocks.append(task[0]) or scan(self, task))
    return blocks


def run(study, out, **options):
    lw.run(study / "study.bed", pheno=study / "traits.tsv", out=out, **options)
    return tables(out)


def tables(out):
    return {path.name: path.read_bytes() for path in out.glob("*.tsv")}


def interrupt(study, out, stage="Scan"):
    """Ctrl-C after the fourth block of a stage."""
    done = []

    @contextmanager
    def listener(label, steps):
        def advance():
            done.append(label)
            if done.count(stage) == 4:
                raise KeyboardInterrupt

        yield advance

    with pytest.raises(KeyboardInterrupt), progress.listening(listener):
        run(study, out)
    assert not tables(out)


def test_a_rerun_does_only_the_unfinished_blocks(study, tmp_path, scanned):
    expected = run(study, tmp_path / "whole")
    interrupt(study, tmp_path / "out")
    saved = list((tmp_path / "out").rglob("*.npz"))
    assert all(array.dtype != object for path in saved for array in np.load(path, allow_pickle=False).values())
    scanned.clear()
    assert run(study, tmp_path / "out") == expected
    assert sorted(scanned) == [4, 5, 6, 7, 8, 9]
    assert not (tmp_path / "out/.locuswise").exists()


@pytest.mark.parametrize("change", ["option", "trait file", "variant file", "damage"])
def test_blocks_are_not_reused_after_a_change(study, tmp_path, scanned, change):
    interrupt(study, tmp_path / "out")
    if change.endswith("file"):
        path = study / ("traits.tsv" if change == "trait file" else "study.bim")
        before = path.stat()
        path.write_text(
            path.read_text().replace("0.1", "0.2") if change == "trait file" else path.read_text().replace("snp", "SNP")
        )
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    for path in (tmp_path / "out").rglob("*.npz") if change == "damage" else []:
        path.write_bytes(path.read_bytes()[:200] + b"\xff" * 8 + path.read_bytes()[208:])
    scanned.clear()
    run(study, tmp_path / "out", pcs=3 if change == "option" else 10)
    assert sorted(scanned) == list(range(10))


@pytest.mark.skipif(sys.platform == "win32", reason="there is no SIGKILL")
def test_sigkill_at_random_moments_and_a_rerun_give_the_uninterrupted_result(study, tmp_path):
    expected, out, moments = run(study, tmp_path / "whole"), tmp_path / "out", random.Random(0)
    program = "from locuswise import checkpoints, cli; checkpoints.WORTH_SAVING_AFTER = 0; cli.main()"
    command = [sys.executable, "-c", program, "run", study / "study.bed", "--pheno", study / "traits.tsv", "--out", out]
    command += ["--threads", "1", "--overwrite", "--quiet"]
    for pieces in sorted(moments.sample(range(1, 12), 4)):
        with subprocess.Popen(command) as process:
            while process.poll() is None and len(list(out.glob(".locuswise/*/*/*.npz"))) < pieces:
                time.sleep(moments.uniform(0, 0.005))
            process.kill()
        assert (out / "run.json").exists() or not tables(out)
    subprocess.run(command, check=True)
    assert tables(out) == expected


def test_a_rerun_tests_groups_only_on_the_unfinished_chromosomes(study, tmp_path, monkeypatch):
    expected, blocks, rehearse = run(study, tmp_path / "whole"), [], testing._rehearse_block
    interrupt(study, tmp_path / "out", "Testing groups")
    monkeypatch.setattr(testing, "_rehearse_block", lambda *job: blocks.append(job[-1]) or rehearse(*job))
    assert run(study, tmp_path / "out") == expected
    assert sorted(blocks) == [4, 5, 6, 7, 8, 9]


def test_studies_of_the_same_size_do_not_share_checkpoints(tmp_path, monkeypatch):
    study = lw.simulate("genome", out=tmp_path / "study", samples=600, variants=1000, causal=2).folder
    names = lw.read_genotypes(study / "study.bed").samples["sample"]
    for half in range(2):
        (tmp_path / f"{half}.txt").write_text("\n".join(names[half::2]))
    plans = ['genotypes = "study/study.bed"\npheno = "study/traits.tsv"\n']
    plans += [f'[[study]]\nkeep = "{half}.txt"\n' for half in range(2)]
    (tmp_path / "studies.toml").write_text("".join(plans))
    lw.meta(tmp_path / "studies.toml", out=tmp_path / "short")
    monkeypatch.setattr(checkpoints, "WORTH_SAVING_AFTER", 0)
    assert len(lw.meta(tmp_path / "studies.toml", out=tmp_path / "long").groups)
    assert tables(tmp_path / "long") == tables(tmp_path / "short")


@pytest.mark.parametrize(
    ("command", "options"),
    [(lw.infer, {"method": method}) for method in ("desparsified", "bootstrap")]
    + [(lw.infer, {"method": method, "splits": 6}) for method in ("multi-split", "stability")]
    + [(lw.hier, {"test": "multi-split", "splits": 6})],
)
def test_a_rerun_solves_fewer_lassos_for_the_same_result(tmp_path, monkeypatch, command, options):
    """The first run stops as it comes to write. Both traits have checkpoints of their own."""
    monkeypatch.setattr(checkpoints, "WORTH_SAVING_AFTER", 0)
    monkeypatch.setattr(checkpoints, "_BYTES_PER_SECOND", 1e12)
    monkeypatch.setattr(design, "TABLE_ENTRIES", 0)
    size = {"samples": 150, "variants": 1100, "causal": 1, "heritability": 0.6, "traits": 2}
    study, solved, advance = lw.simulate("genome", out=tmp_path / "study", **size).folder, [], solver.Solver.advance
    monkeypatch.setattr(solver.Solver, "advance", lambda *job, **more: solved.append(1) or advance(*job, **more))

    def attempt(out):
        solved.clear()
        command(study / "study.bed", pheno=study / "traits.tsv", out=tmp_path / out, correction="none", **options)
        return tables(tmp_path / out), len(solved)

    expected, whole = attempt("whole")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(steps, "say_what_was_analysed", lambda folder: 1 / 0)
        attempt("out")
    found, resumed = attempt("out")
    assert found == expected
    assert resumed < whole
