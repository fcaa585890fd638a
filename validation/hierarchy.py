"""Calibration, power and resolution of the hierarchical test.

A run is an error if a reported group holds no causal variant; a false node always has such a group at or below it.
"""

from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from itertools import product

import numpy as np
import polars as pl
from calibration import Table, seed_of
from hierarchy_samples import sample, subset

from locuswise import io
from locuswise.hierarchy import combine_adjusted, test_adjusted
from locuswise.parallel import machine, slices
from locuswise.simulation import simulate_trait
from locuswise.structure import adjust

DISTRIBUTIONS = {
    "normal": {},
    "log-normal": {"distribution": "log-normal"},
    "balanced binary": {"distribution": "binary"},
    "1 case to 20": {"distribution": "binary", "prevalence": 1 / 21},
}
BINARY = ("balanced binary", "1 case to 20")
KINDS = ("unrelated", "admixed", "related")
NULL = (0, 0.0)


@dataclass(frozen=True)
class Setting:
    """`genetics` is the number of causal variants and their heritability. Of several `traits`, every tenth has them."""

    samples: str
    genetics: tuple[int, float]
    runs: int
    distribution: str = "normal"
    traits: int = 1
    options: dict = field(default_factory=dict)

    @property
    def name(self):
        causes = "{} causes, h² {}".format(*self.genetics) if self.genetics[0] else "null"
        more = [f"{self.traits} traits"] * (self.traits > 1) + [str(value) for value in self.options.values()]
        return "; ".join([self.samples, causes, self.distribution, *more])


def main_job():
    for samples, sparse, polygenic in ("populations", (20, 0.25), (500, 0.6)), ("mice", (10, 0.3), (300, 0.5)):
        yield from (Setting(samples, genetics, 500) for genetics in (NULL, sparse, polygenic))
        yield Setting(samples, sparse, 500, "log-normal")


def leave_out():
    sparse, polygenic = (4, 0.4), (200, 0.6)
    for samples, genetics, distribution in product(KINDS, (NULL, sparse, polygenic), DISTRIBUTIONS):
        runs = 60 if samples == "related" and distribution in BINARY else 200
        yield Setting(samples, genetics, runs, distribution)
    for genetics in sparse, polygenic:
        yield Setting("perfect LD", genetics, 100)
        yield from (Setting("some mice", genetics, 30, distribution) for distribution in BINARY)
    yield from (Setting("unrelated", (1, 0.5), 100, distribution) for distribution in DISTRIBUTIONS)
    for samples, genetics in product(("related, few markers", "related, 40% shared"), (NULL, sparse)):
        yield Setting(samples, genetics, 400)
    yield Setting("related, 40% shared", NULL, 150, "balanced binary")
    yield from (Setting("related, streamed", genetics, 200) for genetics in (NULL, sparse, polygenic))
    yield from (Setting("dense causes", genetics, 300) for genetics in ((60, 0.3), polygenic))
    yield Setting("many signals", (60, 0.8), 100)
    yield Setting("unrelated", sparse, 30, traits=79)
    yield Setting("unrelated", sparse, 100, options={"tree": "position"})
    for rule, genetics in product(("tippett", "stouffer"), (NULL, sparse, polygenic)):
        yield Setting("unrelated", genetics, 50, options={"combine": rule})


def joint(test, runs):
    """Each architecture meets each distribution once, and the kinds of samples take turns."""
    sparse, polygenic, options = (3, 0.5), (100, 0.6), {"test": test}
    for (i, genetics), (j, distribution) in product(enumerate((NULL, sparse, polygenic)), enumerate(DISTRIBUTIONS)):
        yield Setting(KINDS[(i + j) % 3] + ", small", genetics, runs, distribution, options=options)
    for samples in "perfect LD, small", "some mice, small":
        yield Setting(samples, sparse, runs, options=options)
    yield Setting("some mice, small", polygenic, runs, options=options)
    if test != "multi-split":  # which is the default there
        yield Setting("wheat", sparse, runs, options=options)
    yield Setting("tiny", (1, 0.4), runs // 8, traits=79, options=options)


def no_map():
    yield from (Setting("wheat", genetics, 100) for genetics in (NULL, (3, 0.3), (100, 0.6)))
    yield from (Setting(samples, NULL, 100) for samples in ("wheat families", "unmapped families"))
    yield Setting("unmapped families", (3, 0.3), 100)
    yield Setting("unmapped families", NULL, 100, "balanced binary")
    yield Setting("wheat families", NULL, 50, "balanced binary")
    yield from (Setting("unmapped families", NULL, 50, distribution) for distribution in ("log-normal", "1 case to 20"))


@lru_cache(2)
def adjusted(samples, seed, half=None):
    """The structure of the samples, or of one of two studies that each have half of them and 90% of the variants."""
    genotypes = sample(samples, seed).genotypes
    if half is not None:
        n, p = genotypes.matrix.shape
        genotypes = subset(genotypes, np.arange(half, n, 2), np.flatnonzero(np.arange(p) % 10 != 5 * half))
    with machine(memory="400M" if "streamed" in samples else None):  # too little for n × n matrices
        return adjust(io.as_study(genotypes, maf=0.01))


@lru_cache(2)
def possible_causes(samples, seed, combined):
    """The promise is about the variants that a study has, so two studies both have the causes."""
    genotypes = sample(samples, seed).genotypes
    n, p = genotypes.matrix.shape
    return subset(genotypes, np.arange(n), np.flatnonzero(np.arange(p) % 5)) if combined else genotypes


def simulate(setting, seed, genotypes, number):
    count, heritability = setting.genetics if number % setting.traits % 10 == 0 else NULL
    return simulate_trait(
        genotypes,
        n_causal=count,
        heritability=heritability,
        alternate_chromosomes=True,
        name=str(number),
        seed=seed_of(setting.name, seed, number),
        **sample(setting.samples, seed).confounders,
        **DISTRIBUTIONS[setting.distribution],
    )


def analyse(setting, seed, traits):
    """Runs of one trait are independent under `adjust_over="trait"`, so that many can share a call."""
    options = setting.options | {"adjust_over": "trait" if setting.traits == 1 else "study"}
    if "combine" not in options:
        return test_adjusted(adjusted(setting.samples, seed).with_traits(traits), **options)
    halves = [[replace(trait, values=trait.values[half::2]) for trait in traits] for half in range(2)]
    return combine_adjusted(
        [adjusted(setting.samples, seed, half).with_traits(halves[half]) for half in range(2)], **options
    )


def run(setting, seed):
    genotypes, found = possible_causes(setting.samples, seed, "combine" in setting.options), []
    for batch in slices(setting.runs * setting.traits, 250 if setting.traits == 1 else setting.traits):
        traits = {str(number): simulate(setting, seed, genotypes, number) for number in range(batch.start, batch.stop)}
        result = analyse(setting, seed, [truth.trait for truth in traits.values()])
        members = dict(result.members.group_by("group").agg("variant").rows())
        for trait, group, size, estimate in result.groups.select("trait", "group", "size", "r_squared").rows():
            truth = traits[trait]
            inside = genotypes.variants["variant"].gather(truth.causal).is_in(members[group]).to_numpy()
            effect = truth.effects[inside] @ genotypes.matrix.centred(truth.causal[inside])
            found.append(
                (int(trait) // setting.traits, inside.any(), size, estimate, effect.var() / truth.values.var())
            )
    groups = pl.DataFrame(
        found, {"run": int, "true": bool, "size": int, "estimate": float, "truth": float}, orient="row"
    )
    true, extra = groups.filter("true"), {}
    if len(true):
        extra = {"True groups per run": f"{len(true) / setting.runs:.1f}", "Median size": f"{true['size'].median():g}"}
        if setting.distribution == "normal":
            extra["r² estimated / true"] = f"{true['estimate'].sum() / true['truth'].sum():.2f}"
    return {"runs": setting.runs, "errors": groups.filter(~pl.col("true"))["run"].n_unique()} | extra


STUDIES = {
    "leave-out": leave_out(),
    "no map": no_map(),
    "groups by multi-split": joint("multi-split", 80),
    "groups by desparsified": joint("desparsified", 40),
    "groups by ridge": joint("ridge", 40),
    "main job": main_job(),
}
TABLES = {name: Table({each.name: partial(run, each) for each in settings}) for name, settings in STUDIES.items()}
