"""Both forms of the streamed mixed model's equations, against dense algebra."""

import numpy as np
import pytest
from scipy.optimize import minimize_scalar

from locuswise.io import as_study
from locuswise.simulation import simulate_genome, simulate_trait
from locuswise.stats.linear import orthonormal_basis, residualise
from locuswise.structure import adjust, population
from locuswise.structure.streamed_equations import OverSamples, OverVariants, System

N = 1500


class Study:
    def __init__(self, n_variants):
        genome = simulate_genome(N, n_variants, chromosomes=3, siblings=0.5, missing=0.01, seed=1)
        self.y = simulate_trait(genome.genotypes, n_causal=min(n_variants // 3, 100), heritability=0.7).values
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(population, "_MOST_STORED", 0)
            self.structure = adjust(as_study(genome.genotypes), correction="lmm", n_pcs=2).structure
        self.passes = 0

    def equations(self, form):
        def advance():
            self.passes += 1

        structure, self.passes = self.structure, 0
        more = (structure.in_map_order, structure.local_ld) if form is OverVariants else ()
        return form(structure.standardised, advance, *more)

    def system(self, block, rows, scale=1.0):
        """With its ZZ'."""
        grams, factors = self.structure.standardised, self.structure.kinship_factors(block)
        basis = orthonormal_basis(np.column_stack([np.ones(N), self.structure.pcs()])[rows])
        X = grams.matrix.centred(slice(None))[:, rows] * np.sqrt(grams.weights * factors[grams.part_of])[:, None]
        Z = residualise((X * scale).T, basis)
        return System(rows, np.ones(len(rows)), scale, basis, residualise(self.y[rows], basis), factors), Z @ Z.T


@pytest.fixture(scope="module", params=[9, 900])
def study(request):
    return Study(request.param)


@pytest.mark.parametrize("form", [OverSamples, OverVariants])
@pytest.mark.parametrize("warm", [False, True])
def test_solutions_are_those_of_the_dense_equations(study, form, warm):
    some, blocks = np.arange(0, N, 2), study.structure.blocks
    scale = np.random.default_rng(0).uniform(0.2, 0.5, N)
    cases = [
        study.system(None, np.arange(N)),
        study.system(blocks[0], some),
        study.system(blocks[2], np.arange(N), scale),
    ]
    systems, equations = [system for system, _ in cases], study.equations(form)
    start = np.tile(equations.estimate_ratio(systems[0], "quantitative")[1], (3, 1)) if warm else None
    solved = equations.solve(systems, 4.0, [system.values for system in systems], 1e-4, start)
    for (system, kinship), found in zip(cases, solved.residuals, strict=True):
        expected = np.linalg.solve(np.eye(len(kinship)) + 4 * kinship, system.values)
        assert np.linalg.norm(found - expected) < 1e-3 * np.linalg.norm(expected)


@pytest.mark.parametrize("form", [OverSamples, OverVariants])
def test_the_ratio_maximises_the_restricted_likelihood(study, form):
    system, kinship = study.system(None, np.arange(N))
    values, vectors = np.linalg.eigh(kinship)
    squares = (vectors.T @ system.values) ** 2

    def deviance(ratio):
        return np.log1p(ratio * values).sum() + system.dof * np.log(np.sum(squares / (1 + ratio * values)))

    best = minimize_scalar(deviance, bounds=(1e-3, 50))
    assert deviance(study.equations(form).estimate_ratio(system, "quantitative")[0]) < best.fun + 0.3


def test_local_ld_saves_most_steps():
    study, passes = Study(600), {}
    system, _ = study.system(None, np.arange(N))
    for form in OverSamples, OverVariants:
        study.equations(form).solve([system], 8.0, [system.values], 5e-3)
        passes[form] = study.passes
    assert 3 * passes[OverVariants] < passes[OverSamples]
