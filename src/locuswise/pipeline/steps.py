"""The steps that every command shares: open the folder, read the study, and correct for its structure."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from locuswise import io
from locuswise.checkpoints import resuming
from locuswise.errors import InputError
from locuswise.io.genotypes import resolve
from locuswise.io.plink import companion
from locuswise.memory import budget
from locuswise.parallel import machine, thread_count
from locuswise.pipeline.folder import ResultFolder, new_result
from locuswise.pipeline.options import Model, Output
from locuswise.reporting.methods import correction_in_words, groups_went_uncorrected
from locuswise.reporting.results import FORMAT_VERSION
from locuswise.reporting.wording import counted, listed, noun
from locuswise.stats.response import group_by_rows
from locuswise.structure import Adjustment, Scale, adjust
from locuswise.structure.components import Components, components, study_components
from locuswise.study import Note, Study
from locuswise.version import VERSION

_COMPANIONS = "", ".bim", ".fam", ".pvar", ".pvar.zst", ".psam", ".sample", ".labels"


@contextmanager
def writing(
    command: str, sources: Iterable[Path], output: Output, *groups: object, **others: Any
) -> Iterator[ResultFolder]:
    """Open `output.out` for a command, and start its record with the options in `groups` and `others`."""
    options = _merged(groups) | others
    if options.get("seed", 0) < 0:
        raise InputError(f"--seed must be at least 0, not {options['seed']}.")
    files = [*map(resolve, sources), *(path for path in options.values() if isinstance(path, Path))]
    if options.get("tree") not in (None, "ld", "position"):
        files.append(Path(options["tree"]))
    settings = output.machine()
    scheduler = settings.get("scheduler")
    with machine(**settings):
        record: dict[str, Any] = {
            "format_version": FORMAT_VERSION,
            "program": "locuswise",
            "version": VERSION,
            "command": command,
            "started": datetime.now(UTC).isoformat(timespec="seconds"),
            "options": options,
            "machine": {
                "threads": thread_count(),
                "memory": int(budget()),
                "scheduler": scheduler if isinstance(scheduler, str | None) else scheduler.scheduler.address,
            },
            "seed": options.get("seed"),
            "inputs": [],
            "summary": [],
            "notes": [],
            "timings": {},
            "files": [],
        }
        with new_result(output.out, record, overwrite=output.overwrite) as folder, folder.timed("total"):
            folder.record_inputs(files)
            with resuming(folder.checkpoints, repr((VERSION, command, options, _states(files)))):
                yield folder


def _states(files: list[Path]) -> list[tuple[Path, int, int, int]]:
    """What changes when a file does, or one that is read along with it."""
    read = [
        companion(file, extension) if extension else file
        for file in files
        if file.is_file()
        for extension in _COMPANIONS
    ]
    found = {path.resolve(): path.stat() for path in read if path.exists()}
    return [(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns) for path, status in found.items()]


def read(folder: ResultFolder, genotypes: Iterable[Path], *groups: object, **others: Any) -> Study:
    """Read the study with the options in `groups` and `others`, and record its size and what was dropped."""
    with folder.timed("read"):
        study = io.read_study(list(genotypes), **_merged(groups), **others)
    folder.record["study"] = {
        "samples": len(study.genotypes.samples),
        "variants": study.genotypes.variants["note"].null_count(),  # less those that the reader left out
        "genotypes": study.genotypes.ploidy is not None,
        "maf": study.min_frequency,
        "max_missing": study.max_missing,
        "covariates": study.covariate_names[1:],
    }
    folder.note(study.notes)
    return study


def correct(folder: ResultFolder, study: Study, model: Model) -> Adjustment:
    """Choose the correction for structure, and record it with the PCs and the traits that can be tested."""
    with folder.timed("structure"):
        adjustment = adjust(
            study, correction=model.correction, n_pcs=model.pcs, scale=model.scale, transform=model.transform
        )
        n_pcs = adjustment.structure.n_pcs
        if n_pcs:
            n_pcs = _write_components(folder, components(study, adjustment.structure, adjustment.relatedness))
        folder.record["traits"] = [
            {
                "name": response.name,
                "kind": response.kind,
                "samples": len(response.rows),
                "cases": int(response.values.sum()) if response.kind == "binary" else None,
                "rank_normalised": bool(response.rank_normalised),
                "normalised_whole": response.rank_normalised == "trait",
                "weighted": response.weights is not None,
            }
            for response in adjustment.responses
        ]
    folder.record["study"]["has_map"] = adjustment.has_map
    folder.record["correction"] = {
        "name": adjustment.correction,
        "reason": adjustment.reason,
        "pcs": n_pcs,
        "relatives": adjustment.allows_for_relatives,
    }
    folder.note(adjustment.notes)
    return adjustment


def count_untested(folder: ResultFolder, adjustment: Adjustment) -> None:
    """Record how many variants each trait loses to the filters. A scan does so itself, with each one's reason."""
    for members in group_by_rows(adjustment.responses):
        responses = [adjustment.responses[member] for member in members]
        lost = folder.record["study"]["variants"] - int(adjustment.testable(responses[0]).sum())
        names = listed([response.name for response in responses])
        message = f"{names}: {noun(folder.record)}s not tested: constant, too rare, or with too many missing values."
        folder.note([Note("variants", message, lost)] if lost else [])


def say_what_was_analysed(folder: ResultFolder) -> None:
    """End the summary with the study's size and its correction."""
    record, study = folder.record, folder.record["study"]
    size = f"{counted(study['samples'], 'sample')} and {counted(study['variants'], noun(record))}"
    name = record["correction"]["name"]
    correction = name if name == "none" else f"{correction_in_words(record)} ({name})"
    if groups_went_uncorrected(record):
        correction += ", but none for groups"
    folder.say(f"The study has {size}. Correction for structure: {correction}.")


def write_pca(folder: ResultFolder, study: Study, n_pcs: int, scale: Scale) -> None:
    """The `pca` command's work."""
    with folder.timed("structure"):
        found = study_components(study, n_pcs, scale)
    count = counted(_write_components(folder, found), "principal component")
    folder.say(f"Computed {count} of {counted(len(found.table), 'sample')}. {found.advice}")


def _write_components(folder: ResultFolder, found: Components) -> int:
    folder.write_table("pcs.tsv", found.table)
    folder.write_table("eigenvalues.tsv", found.eigenvalues)
    return len(found.eigenvalues)


def _merged(groups: Iterable[object]) -> dict[str, Any]:
    return {name: value for group in groups for name, value in vars(group).items()}
