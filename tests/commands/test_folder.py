import errno
import json
import random
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

from locuswise import checkpoints
from locuswise.errors import InputError, LocuswiseError
from locuswise.pipeline import steps
from locuswise.pipeline.folder import amended_result, new_result
from locuswise.pipeline.options import Job
from locuswise.reporting.results import FORMAT_VERSION

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")


def record():
    return {"program": "locuswise", "format_version": FORMAT_VERSION, "files": [], "inputs": []}


def write(out, files, overwrite=False):
    with new_result(out, record(), overwrite=overwrite) as folder:
        for name, text in files.items():
            folder.path(name).write_text(text)


def contents(out):
    return {path.name: path.is_file() and path.read_text() for path in out.iterdir() if path.name != "run.json"}


def test_a_finished_result_is_replaced_only_on_request_and_other_files_stay(tmp_path):
    write(tmp_path, {"a": "old", "b": "old"})
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(InputError, match="--overwrite"):
        write(tmp_path, {"a": "new"})
    assert contents(tmp_path) == {"a": "old", "b": "old", "notes": "mine"}
    write(tmp_path, {"a": "new"}, overwrite=True)
    assert contents(tmp_path) == {"a": "new", "notes": "mine"}


@pytest.mark.parametrize("name", ["a", "run.json"])
def test_someone_elses_file_of_the_same_name_is_never_replaced(tmp_path, name):
    (tmp_path / name).write_text('{"files": []}')
    with pytest.raises(InputError, match="not a file that locuswise wrote"):
        write(tmp_path, {"a": "new"}, overwrite=True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ['{"files": []}']


def test_a_record_cannot_have_files_outside_its_folder_deleted(tmp_path):
    (tmp_path / "precious").write_text("mine")
    (tmp_path / "out").mkdir()
    listed = record() | {"files": ["../precious", str(tmp_path / "precious"), "..", ""]}
    (tmp_path / "out" / "run.json").write_text(json.dumps(listed))
    write(tmp_path / "out", {"a": "new"}, overwrite=True)
    assert (tmp_path / "precious").read_text() == "mine"


def test_an_input_is_not_overwritten(tmp_path):
    write(tmp_path, {"pcs.tsv": "old"})
    with (
        pytest.raises(InputError, match="part of the result"),
        new_result(tmp_path, record(), overwrite=True) as folder,
    ):
        folder.record_inputs([tmp_path / "pcs.tsv"])
    assert contents(tmp_path) == {"pcs.tsv": "old"}


def test_a_failed_run_leaves_nothing_and_keeps_the_earlier_result(tmp_path):
    write(tmp_path / "earlier", {"a": "old"})
    for out in tmp_path / "earlier", tmp_path / "new" / "deep":
        with pytest.raises(LocuswiseError, match="No space"), new_result(out, record(), overwrite=True) as folder:
            folder.path("a").write_text("half")
            raise OSError(errno.ENOSPC, "No space left on device")
    assert [path.name for path in tmp_path.iterdir()] == ["earlier"]
    assert contents(tmp_path / "earlier") == {"a": "old"}


def test_two_runs_cannot_share_a_folder(tmp_path):
    with new_result(tmp_path, record(), overwrite=False) as first:
        first.path("a").write_text("first")
        with pytest.raises(InputError, match="another run"):
            write(tmp_path, {"a": "second"}, overwrite=True)
    assert contents(tmp_path) == {"a": "first"}


def test_amending_keeps_the_other_files(tmp_path):
    write(tmp_path, {"a": "old", "b": "old"})
    with amended_result(tmp_path) as folder:
        folder.path("b").write_text("new")
        folder.path("c").write_text("new")
    assert contents(tmp_path) == {"a": "old", "b": "new", "c": "new"}
    assert folder.record["files"] == ["a", "b", "c"]


@pytest.mark.parametrize("renames", range(4))
def test_a_publication_cut_short_is_never_taken_for_finished(tmp_path, monkeypatch, renames):
    write(tmp_path, {"a": "old", "stale": "old"})
    replace, left = Path.replace, iter(range(renames))

    def cut_short(source, target):
        if next(left, None) is None:
            raise KeyboardInterrupt
        return replace(source, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", cut_short)
        write(tmp_path, {"a": "new", "b": "new"}, overwrite=True)
    finished = (tmp_path / "run.json").exists()
    assert not finished or contents(tmp_path) == {"a": "old", "stale": "old"}
    write(tmp_path, {"c": "again"}, overwrite=finished)
    assert contents(tmp_path) == {"c": "again"}


def start(*arguments, **options):
    command = [sys.executable, "-m", "locuswise", *map(str, arguments), "--threads", "1"]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, **options)


@posix
def test_a_rerun_after_sigkill_gives_the_uninterrupted_result(arguments, results, tmp_path):
    moments = random.Random(0)
    for _ in range(3):
        with start("run", *arguments, "--out", tmp_path, "--overwrite") as process:
            process.stderr.readline()
            time.sleep(moments.uniform(0, 1))
            process.kill()
    with start("run", *arguments, "--out", tmp_path, *["--overwrite"] * (tmp_path / "run.json").exists()) as process:
        assert process.wait() == 0
    expected = contents(results.folder)
    assert contents(tmp_path).keys() == expected.keys()
    assert all(contents(tmp_path)[name] == expected[name] for name in expected if name.endswith(".tsv"))


@posix
def test_ctrl_c_stops_at_once_with_no_traceback_and_no_result(tmp_path):
    def as_in_a_terminal():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with start("simulate", "genome", "--variants", 300_000, "--out", tmp_path, preexec_fn=as_in_a_terminal) as process:
        process.stderr.readline()
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=2) == -signal.SIGINT
        assert process.stderr.read() == ""
    assert [path.name for path in tmp_path.iterdir()] == [".locuswise"]


@posix
def test_a_write_that_fails_midway_gives_one_error_and_no_result(arguments, results, tmp_path):
    def limit_files():
        import resource

        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    with start("scan", *arguments, "--out", tmp_path / "out", "--quiet", preexec_fn=limit_files) as process:
        message = process.stderr.read()
    assert process.returncode == 1
    assert message.startswith("error: no result was written")
    assert message.count("\n") == 1
    assert not (tmp_path / "out").exists()


def test_checkpoints_are_kept_for_the_same_job_only(study, tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "WORTH_SAVING_AFTER", 0)
    copy = shutil.copytree(study, tmp_path / "study")

    def attempt(value, threads=1, **options):
        output = Job(out=tmp_path / "out", threads=threads)
        with suppress(KeyboardInterrupt), steps.writing("scan", [copy / "study"], output, **options):
            (found,) = checkpoints.remembered("piece", lambda: [np.array(value)])
            raise KeyboardInterrupt
        return found

    assert [attempt(1), attempt(2, threads=2), attempt(3, pcs=5), attempt(4, pcs=5)] == [1, 1, 3, 3]
    with (copy / "study.fam").open("a") as file:
        file.write("\n")
    assert attempt(5, pcs=5) == 5
