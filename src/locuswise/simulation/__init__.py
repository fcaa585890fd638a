"""Data with a known truth: genomes with LD, populations and families, traits on them, and the paper's designs."""

from locuswise.simulation.designs import SimulatedRegression, simulate_design
from locuswise.simulation.genomes import SimulatedGenome, simulate_genome
from locuswise.simulation.traits import SimulatedTrait, null_chromosomes, simulate_covariates, simulate_trait

__all__ = [
    "SimulatedGenome",
    "SimulatedRegression",
    "SimulatedTrait",
    "null_chromosomes",
    "simulate_covariates",
    "simulate_design",
    "simulate_genome",
    "simulate_trait",
]
