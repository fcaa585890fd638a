"""Honest p-values when variables far outnumber samples.

Public names load on first use, so that importing the package, and `locuswise --help`, stay quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from locuswise.version import VERSION as __version__

if TYPE_CHECKING:
    from locuswise.association import ScanResult as ScanResult
    from locuswise.association import compare_corrections as compare_corrections
    from locuswise.association import cpc_bias_variance as cpc_bias_variance
    from locuswise.association import cpc_variance_ratio as cpc_variance_ratio
    from locuswise.association import estimates_by_pcs as estimates_by_pcs
    from locuswise.association import noise_level as noise_level
    from locuswise.association import psc_bias_variance as psc_bias_variance
    from locuswise.association import scan as scan
    from locuswise.cli.terminal import progress_bars as progress_bars
    from locuswise.errors import InputError as InputError
    from locuswise.hierarchy import HierarchyResult as HierarchyResult
    from locuswise.hierarchy import hierarchical_meta_test as hierarchical_meta_test
    from locuswise.hierarchy import hierarchical_test as hierarchical_test
    from locuswise.inference import JointResult as JointResult
    from locuswise.inference import desparsified_bootstrap as desparsified_bootstrap
    from locuswise.inference import desparsified_lasso as desparsified_lasso
    from locuswise.inference import multi_split as multi_split
    from locuswise.inference import ridge_projection as ridge_projection
    from locuswise.inference import stability_selection as stability_selection
    from locuswise.inference.selector import SignificanceSelector as SignificanceSelector
    from locuswise.io import read_genotypes as read_genotypes
    from locuswise.parallel import machine as machine
    from locuswise.pipeline.commands import convert as convert
    from locuswise.pipeline.commands import demo as demo
    from locuswise.pipeline.commands import hier as hier
    from locuswise.pipeline.commands import infer as infer
    from locuswise.pipeline.commands import meta as meta
    from locuswise.pipeline.commands import report as report
    from locuswise.pipeline.commands import run as run
    from locuswise.pipeline.commands import simulate as simulate
    from locuswise.reporting.catalogue import plot as plot
    from locuswise.reporting.results import Results as Results
    from locuswise.reporting.results import read_results as read_results
    from locuswise.simulation import simulate_design as simulate_design
    from locuswise.simulation import simulate_genome as simulate_genome
    from locuswise.simulation import simulate_trait as simulate_trait
    from locuswise.structure import Components as Components
    from locuswise.structure import pca as pca

_PUBLIC = {
    "machine": "parallel",
    "run": "pipeline.commands",
    "demo": "pipeline.commands",
    "hier": "pipeline.commands",
    "infer": "pipeline.commands",
    "meta": "pipeline.commands",
    "simulate": "pipeline.commands",
    "report": "pipeline.commands",
    "convert": "pipeline.commands",
    "read_results": "reporting.results",
    "Results": "reporting.results",
    "plot": "reporting.catalogue",
    "progress_bars": "cli.terminal",
    "simulate_genome": "simulation",
    "simulate_trait": "simulation",
    "simulate_design": "simulation",
    "JointResult": "inference",
    "desparsified_bootstrap": "inference",
    "desparsified_lasso": "inference",
    "multi_split": "inference",
    "ridge_projection": "inference",
    "stability_selection": "inference",
    "SignificanceSelector": "inference.selector",
    "hierarchical_test": "hierarchy",
    "hierarchical_meta_test": "hierarchy",
    "HierarchyResult": "hierarchy",
    "pca": "structure",
    "Components": "structure",
    "scan": "association",
    "psc_bias_variance": "association",
    "noise_level": "association",
    "estimates_by_pcs": "association",
    "cpc_variance_ratio": "association",
    "cpc_bias_variance": "association",
    "compare_corrections": "association",
    "ScanResult": "association",
    "InputError": "errors",
    "read_genotypes": "io",
}
__all__ = ["__version__", *_PUBLIC]


def __getattr__(name: str) -> object:
    if name not in _PUBLIC:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_PUBLIC[name]}"), name)


def __dir__() -> list[str]:
    return __all__
