"""How far single precision, rounded weights and a summarised spectrum move a scan of 4,700 × 380,000.

The reference is double precision throughout, with the whole spectrum.
"""

from unittest.mock import patch

import numpy as np
from calibration import Table, as_it_is

from locuswise.association import estimate_paths, scan_adjusted
from locuswise.io import as_study
from locuswise.simulation import simulate_genome, simulate_trait
from locuswise.structure import adjust, downdate, eigen, stored_grams


def statistics(table):
    return table.select("beta", "standard_error").to_numpy()


def row(seed):
    genome = simulate_genome(4700, 380_000, missing=0.01, seed=seed)
    y = simulate_trait(genome.genotypes, n_causal=20, population=genome.population, seed=seed + 1).values
    study = as_study(genome.genotypes, y)

    quick = adjust(study, correction="psc")
    psc = statistics(next(scan_adjusted(quick)).table)
    cpc = statistics(next(scan_adjusted(quick.as_cpc(10))).table)
    # Exact CPC is slow, so it takes the variants that CPC moves most, and as many at random.
    moved = np.argsort(-np.nan_to_num(np.abs(cpc - psc)[:, 0] / psc[:, 1]))
    chosen = np.r_[moved[:2000], np.random.default_rng(0).choice(moved[2000:], 2000, replace=False)]

    with (
        patch.object(stored_grams, "_DOUBLE_PRECISION_WORK", np.inf),
        patch.object(downdate, "_EXACT_UP_TO", 4700),
        patch.object(eigen, "_BLOCKS_BEFORE_RESTART", 4700),
    ):
        exact = adjust(study, correction="psc")
        paths = estimate_paths(exact.as_cpc(10), exact.responses[0], chosen).filter(correction="cpc", n_pcs=10)
        pairs = {"psc": (psc, statistics(next(scan_adjusted(exact)).table)), "cpc": (cpc[chosen], statistics(paths))}
    return {
        f"`{name}`, {len(b):,} variants": f"{np.nanmax(np.abs(a - b) / b[:, 1:]):.4f}" for name, (a, b) in pairs.items()
    }


TABLES = {"precision": Table({"Largest move, in standard errors": row}, as_it_is)}
