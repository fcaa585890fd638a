"""Write the report and the figure files."""

from pathlib import Path

from locuswise.errors import InputError
from locuswise.pipeline.folder import ResultFolder, amended_result
from locuswise.progress import stage
from locuswise.reporting import page
from locuswise.reporting.catalogue import Catalogue
from locuswise.reporting.results import REPORT, Results


def write_report(folder: ResultFolder, results: Results | None = None) -> None:
    """Write the page from `results`, or from what the present run has written."""
    with folder.timed("report"):
        html = page.render(results or folder.so_far())
        folder.path(REPORT).write_text(html, encoding="utf-8", errors="replace")


def add_report(out: Path, figures: str | None) -> Results:
    """Add the page, and files of the type `figures`, to a finished result."""
    with amended_result(out) as folder:
        results = folder.results()
        if "alpha" not in results.record["options"] and not results.has("pcs"):
            raise InputError(f"{out} holds a simulated study, not results. Analyse it first, with `locuswise run`.")
        write_report(folder, results)
        if figures:
            from locuswise.reporting.axes import save

            with stage("Drawing figures"):
                for stem, plot in Catalogue(results).files():
                    save(plot, folder.path(f"{stem}.{figures}"))
    return folder.results()
