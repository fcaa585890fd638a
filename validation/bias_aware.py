"""Level and power of the bias-aware test with an exactly true bound.

The first variable is tested with ten PCs, once with no effect and once with an effect of one, beside other effects.
"""

from functools import partial
from itertools import product

import numpy as np
from calibration import DATA, Table
from scipy.stats import zscore

import locuswise as lw
from locuswise.association.bias_aware import BiasAware
from locuswise.io import as_study
from locuswise.simulation import simulate_design
from locuswise.structure import adjust
from locuswise.study import Trait

RUNS = 100


def rejections(X, n_causal, rng):
    """The share of runs that reject, by [effect of 0 or 1, plain CPC or the paper's bound or the sharp one]."""
    adjustment = adjust(as_study(X), correction="cpc", transform="none")
    omitted = np.linalg.svd(X[:, 1:], full_matrices=False)[0][:, 10:]
    rejected = np.zeros((2, 3))
    for _ in range(RUNS):
        others = X[:, 1 + rng.choice(X.shape[1] - 1, n_causal, replace=False)] @ rng.choice([-1, 1], n_causal)
        bound, noise = np.abs(others @ omitted).sum(), rng.normal(size=len(X))
        for effect in (0, 1):
            own = adjustment.with_traits([Trait("y", effect * X[:, 0] + others + noise, "quantitative")])
            for i, (size, form) in enumerate([(0, "paper"), (bound, "paper"), (bound, "sharp")]):
                table, _ = BiasAware("cpc", size, form, 1.0).columns(own, own.responses[0], np.array([0]))
                rejected[effect, i] += table["bias_aware_p_value"][0] < 0.05
    return rejected / RUNS


def row(design, n_causal, seed):
    if design == "wheat":
        X = lw.read_genotypes(DATA / "wheat/markers.csv.gz").matrix.values(slice(None)).T
    else:
        X = simulate_design(design, 600, 200, seed=seed).X
    null, power = rejections(zscore(X, ddof=1), n_causal, np.random.default_rng([seed, n_causal]))
    extra = {"Error with no bound": null[0], "Power, paper's bound": power[1], "Power, sharp bound": power[2]}
    return {"runs": RUNS, "errors": round(null[2] * RUNS)} | {
        heading: f"{share:.0%}" for heading, share in extra.items()
    }


SETTINGS = product(("independent", "toeplitz", "structured", "wheat"), (1, 20, 100))
TABLES = {"bias-aware": Table({"{}, {} other effects".format(*each): partial(row, *each) for each in SETTINGS})}
