"""One variant at a time, corrected for population structure."""

from locuswise.association.api import (
    ScanResult,
    compare_corrections,
    estimates_by_pcs,
    noise_level,
    scan,
    scan_adjusted,
)
from locuswise.association.comparison import correction_differences, estimate_paths
from locuswise.association.tables import TraitScan
from locuswise.association.theorems import cpc_bias_variance, cpc_variance_ratio, psc_bias_variance

__all__ = [
    "ScanResult",
    "TraitScan",
    "compare_corrections",
    "correction_differences",
    "cpc_bias_variance",
    "cpc_variance_ratio",
    "estimate_paths",
    "estimates_by_pcs",
    "noise_level",
    "psc_bias_variance",
    "scan",
    "scan_adjusted",
]
