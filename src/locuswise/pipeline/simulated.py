"""Write simulated studies, with their truth."""

import numpy as np
import polars as pl

from locuswise import simulation
from locuswise.arrays import FloatArray, IntArray
from locuswise.errors import InputError
from locuswise.pipeline.folder import ResultFolder
from locuswise.pipeline.options import Architecture, Dimensions, Genome
from locuswise.reporting.wording import counted
from locuswise.simulation.designs import Design


def write_genome(folder: ResultFolder, size: Dimensions, genome: Genome, architecture: Architecture) -> None:
    """Write study.bed and its companions, traits.tsv, any covariates.tsv, and the truth: causal.tsv and samples.tsv."""
    if architecture.traits < 1 or architecture.covariates < 0:
        raise InputError("--traits must be at least 1, and --covariates at least 0.")
    for extension in ".bed", ".bim", ".fam":
        prefix = folder.path(f"study{extension}").with_suffix("")
    settings = dict(vars(genome))
    n_variants = 20_000 if size.variants is None else size.variants
    simulated = simulation.simulate_genome(
        size.samples, n_variants, missing=settings.pop("missing_calls"), **settings, seed=size.seed, prefix=prefix
    )
    genotypes = simulated.genotypes
    covariates = simulation.simulate_covariates(genotypes, architecture.covariates, seed=size.seed)
    traits = [
        simulation.simulate_trait(
            genotypes,
            n_causal=size.causal,
            heritability=architecture.heritability,
            alternate_chromosomes=architecture.alternate_chromosomes,
            distribution=architecture.distribution,
            prevalence=architecture.prevalence,
            population=simulated.population if genome.populations > 1 else None,
            family=simulated.family if genome.siblings else None,
            covariates=covariates.to_numpy() if architecture.covariates else None,
            missing=architecture.gaps,
            name=f"trait{number + 1}",
            seed=int(seed),
        )
        for number, seed in enumerate(np.random.SeedSequence(size.seed).generate_state(architecture.traits))
    ]
    ids = genotypes.samples.select(FID="family", IID="sample")
    values = pl.DataFrame({each.trait.name: each.values for each in traits}, nan_to_null=True)
    if architecture.distribution == "binary":
        values = values.cast(pl.Int8) + 1  # PLINK's coding
    folder.write_table("traits.tsv", ids.with_columns(values))
    if architecture.covariates:
        folder.write_table("covariates.tsv", ids.with_columns(covariates))
    folder.write_table("samples.tsv", ids.with_columns(population=simulated.population + 1))
    causal = [_causal(each.trait.name, genotypes.variants["variant"], each.causal, each.effects) for each in traits]
    folder.write_table("causal.tsv", pl.concat(causal))
    folder.say(
        f"Simulated {counted(n_variants, 'variant')} in {counted(size.samples, 'sample')} (study.bed), and "
        f"{counted(len(traits), 'trait')} (traits.tsv) with {counted(size.causal, 'causal variant')} (causal.tsv)."
    )


def write_design(
    folder: ResultFolder, design: Design, size: Dimensions, genome: Genome, architecture: Architecture
) -> None:
    """Write variables.tsv, traits.tsv, and the truth: causal.tsv."""
    defaults = vars(Genome()) | vars(Architecture())
    for name, value in (vars(genome) | vars(architecture)).items():
        if value != defaults[name]:
            raise InputError(f"--{name.replace('_', '-')} applies only to `simulate genome`. Leave it out.")
    n_variables = 100 if size.variants is None else size.variants
    data = simulation.simulate_design(design, size.samples, n_variables, n_causal=size.causal, seed=size.seed)
    ids = pl.DataFrame({"sample": [f"S{number + 1}" for number in range(size.samples)]})
    names = pl.Series([f"x{number + 1}" for number in range(n_variables)])
    causal = np.flatnonzero(data.coefficients)
    folder.write_table("variables.tsv", ids.hstack(pl.DataFrame(data.X, schema=names.to_list(), orient="row")))
    folder.write_table("traits.tsv", ids.with_columns(trait1=data.y))
    folder.write_table("causal.tsv", _causal("trait1", names, causal, data.coefficients[causal]))
    folder.say(
        f"Simulated {counted(n_variables, 'variable')} in {counted(size.samples, 'sample')} (variables.tsv), and "
        f"a trait (traits.tsv) with {counted(size.causal, 'causal variable')} (causal.tsv)."
    )


def _causal(trait: str, names: pl.Series, index: IntArray, effects: FloatArray) -> pl.DataFrame:
    table = pl.DataFrame({"variant": names.gather(index), "index": index, "beta": effects})
    return table.insert_column(0, pl.lit(trait).alias("trait"))
