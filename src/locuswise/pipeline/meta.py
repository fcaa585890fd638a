"""The work of `meta`: read the studies that a TOML file lists, and test them on one tree."""

import tomllib
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from locuswise import io
from locuswise.errors import InputError
from locuswise.hierarchy import Combine, Settings, combine_adjusted
from locuswise.io.genes import read_genes
from locuswise.io.text import lines, preview, reading, shorten
from locuswise.pipeline.folder import ResultFolder
from locuswise.pipeline.groups import write_hierarchy
from locuswise.pipeline.options import Filters, GenotypeFiles, Hierarchy, Model, Selection, Testing, Traits
from locuswise.pipeline.signatures import Option, options_of
from locuswise.reporting.wording import counted
from locuswise.structure import Adjustment, adjust
from locuswise.study import Note

_EXAMPLE = '[[study]]\nname = "north"\ngenotypes = "north.bed"\npheno = "north.csv"'


def _study(*genotypes: GenotypeFiles, traits: Traits, selection: Selection, filters: Filters, model: Model) -> None:
    """Declares the keys of a [[study]] table."""


def meta_analyse(studies: Path, folder: ResultFolder, testing: Testing, hierarchy: Hierarchy, combine: Combine) -> None:
    """Write the groups that are significant over the studies together, and record how each was adjusted."""
    settings = Settings(**hierarchy.keywords() | vars(testing))
    settings = replace(settings, genes=hierarchy.genes and read_genes(hierarchy.genes))
    plans = read_plans(studies)
    with folder.timed("structure"):
        adjustments = [_adjusted(folder, name, plan) for name, plan in plans.items()]
    with folder.timed("hierarchy"):
        result = combine_adjusted(adjustments, combine=combine, **vars(settings))
    write_hierarchy(folder, result)
    sizes = ", ".join(f"{s['name']} ({counted(s['samples'], 'sample')})" for s in folder.record["studies"])
    folder.say(f"The studies were combined by {combine.capitalize()}'s rule: {sizes}.")


def input_files(studies: Path) -> list[Path]:
    """The TOML file, and every file that it names."""
    values = [value for plan in read_plans(studies).values() for value in (*plan["genotypes"], *plan.values())]
    return [studies, *(value for value in values if isinstance(value, Path))]


def read_plans(path: Path) -> dict[str, dict[str, Any]]:
    """Each study's options, by its name. Keys above the first [[study]] apply to all; paths start at the file."""
    with reading(path, "a TOML file"):
        try:
            common = tomllib.loads("".join(lines(path, "a TOML file")))
        except tomllib.TOMLDecodeError as error:
            raise InputError(f"{path} is not valid TOML: {error}. Each study looks like this:\n{_EXAMPLE}") from None
    tables = common.pop("study", None)
    if not isinstance(tables, list) or len(tables) < 2 or not all(isinstance(table, dict) for table in tables):
        raise InputError(f"{path} must list at least two studies, each like this:\n{_EXAMPLE}")
    known = {option.parameter.name: option for option in options_of(_study)}
    plans = {}
    for number, table in enumerate(tables, 1):
        name = str(table.pop("name", f"study {number}"))
        where, plan = f"{path}, {shorten(name)}", {}
        for key, value in [*common.items(), *table.items()]:
            if (option := known.get(key.replace("-", "_"))) is None:
                raise InputError(
                    f'{where}: there is no key "{shorten(key)}". Options of the test itself go on the command line.\n'
                    f"Choose from name, {preview(known, len(known))}."
                )
            plan[option.parameter.name] = _value(option, value, where, path.parent)
        if not plan.get("genotypes"):
            raise InputError(f'{where} has no genotypes. Add a line such as genotypes = "study.bed".')
        if name in plans:
            raise InputError(f'{path} has two studies named "{shorten(name)}". Give each a name of its own.')
        plans[name] = plan
    return plans


def _value(option: Option, value: Any, where: str, folder: Path) -> Any:
    accepted: dict[type, tuple[type, ...]] = {Path: (str,), str: (str, int, float), float: (int, float)}
    items = value if option.repeats and isinstance(value, list) else [value]
    if any(type(item) not in accepted.get(option.kind, (option.kind,)) for item in items):
        raise InputError(f"{where}: {option.parameter.name} can't be {shorten(value)}. {option.help}")
    items = [folder / Path(item).expanduser() if option.kind is Path else option.kind(item) for item in items]
    return option.accept(items if option.repeats else items[0])


def _adjusted(folder: ResultFolder, name: str, plan: dict[str, Any]) -> Adjustment:
    inputs = dict(plan)
    model = Model(**{field.name: inputs.pop(field.name) for field in fields(Model) if field.name in plan})
    try:
        study = io.read_study(inputs.pop("genotypes"), **inputs)
        adjustment = adjust(
            study, correction=model.correction, n_pcs=model.pcs, scale=model.scale, transform=model.transform
        )
        notes = *study.notes, *adjustment.notes
    except InputError as error:
        raise InputError(f"{shorten(name)}: {error}") from error
    folder.note(Note(note.subject, f"{name}: {note.message}", note.count) for note in notes)
    samples, variants = study.genotypes.matrix.shape
    folder.record.setdefault("studies", []).append(
        {
            "name": name,
            "options": plan,
            "samples": samples,
            "variants": variants,
            "traits": [response.name for response in adjustment.responses],
            "correction": {"name": adjustment.correction, "reason": adjustment.reason},
        }
    )
    return adjustment
