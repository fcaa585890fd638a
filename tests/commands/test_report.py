import os
import re
import shutil

import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure

import locuswise as lw
from locuswise.pipeline import commands
from locuswise.reporting import group_figures, scan_figures, svg, wording
from locuswise.reporting.marks import Axis


def new_axes():
    return Figure().add_subplot()


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if chromium is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    offline = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=offline)


@pytest.fixture
def page(browser, results):
    """The open report. Whatever a test does with it must cause no error, dialog or request."""
    page, address, events = browser.new_page(), (results.folder / "report.html").as_uri(), []
    for event in "console", "pageerror", "dialog":
        page.on(event, lambda happened: events.append(happened))
    page.on("request", lambda request: request.url == address or events.append(request.url))
    page.goto(address)
    yield page
    page.close()
    assert events == []


def column(page, heading):
    table = page.locator("#groups-table")
    number = table.locator("th").all_text_contents().index(heading) + 1
    return table.locator(f"tbody tr:visible td:nth-child({number})").all_text_contents()


def test_tables_sort_by_value_and_filter(page, results):
    by_p = results.groups.sort("p_value", maintain_order=True)
    page.locator("#groups-table th", has_text="p-value").click()
    assert column(page, "Group") == by_p["group"].cast(str).to_list()
    page.locator("#groups-table th", has_text="p-value").click()
    assert column(page, "p-value") == [wording.p_value(p) for p in by_p["p_value"].reverse()]
    page.locator("#groups-table input").fill("TRAIT2")
    assert column(page, "Trait") == ["trait2"] * len(results.groups.filter(trait="trait2"))


def test_names_that_look_like_markup_stay_text(page, results):
    assert column(page, "Trait")[0] == "<script>"
    assert column(page, "Lead") == results.groups["lead_variant"].to_list()
    assert page.locator("#trait-0 summary b").inner_text() == "<script>"
    assert page.locator("script").count() == 1


def test_pointing_at_the_highest_dot_names_the_strongest_variant(page, results):
    leads = page.locator("#trait-0 .plot").first.locator("path.dot").last
    leads.scroll_into_view_if_needed()
    x, y = min(re.findall(r"M(\d+) (\d+)", leads.get_attribute("d")), key=lambda place: int(place[1]))
    spot = leads.evaluate(f"path => new DOMPoint({x}, {y}).matrixTransform(path.getScreenCTM()).toJSON()")
    page.wait_for_timeout(100)  # scrolling hides the name
    page.mouse.move(spot["x"], spot["y"])
    scan = results.scan("<script>")
    assert page.locator("#tip").inner_text() == scan["variant"][scan["neg_log_10_p_value"].arg_max()]


def test_the_page_fits_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 740})
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_the_report_is_remade_from_a_moved_folder_alone(results, tmp_path):
    copy = shutil.copytree(results.folder, tmp_path / "moved")
    (copy / "report.html").unlink()
    lw.report(copy)
    assert (copy / "report.html").read_text("utf-8") == (results.folder / "report.html").read_text("utf-8")


def test_the_methods_paragraph_says_what_was_done(results):
    text = (results.folder / "report.html").read_text("utf-8").partition('id="methods"')[2]
    for fact in "1,200 variants in 400 samples", "covariate1", "leave-out", "5% over all traits", "Biometrika 95":
        assert fact in text


@pytest.mark.parametrize(("kind", "magic"), [("png", b"\x89PNG"), ("pdf", b"%PDF")])
def test_figures_are_written_as_files(study, tmp_path, kind, magic):
    commands.scan(study / "study.bed", pheno=study / "traits.tsv", trait="<script>", correction="none", out=tmp_path)
    files = set(lw.report(tmp_path, figures=kind).record["files"])
    assert {f"manhattan._script_.{kind}", f"qq._script_.{kind}", "report.html", "scan._script_.tsv"} <= files
    assert (tmp_path / f"qq._script_.{kind}").read_bytes().startswith(magic)


@pytest.mark.parametrize(
    "figure", ["manhattan", "qq", "locus", "estimates_by_pcs", "tree", "groups_per_trait", "pcs", "scree"]
)
def test_each_figure_draws_on_matplotlib_axes(results, figure):
    ax = lw.plot(results, figure, trait="trait2", group=1, ax=new_axes())
    ax.figure.draw_without_rendering()
    x, y = np.concatenate([line.get_xydata() for line in ax.lines]).T
    assert ax.get_xlim()[0] <= np.nanmin(x) < np.nanmax(x) <= ax.get_xlim()[1]
    assert ax.get_ylim()[0] <= np.nanmin(y) < np.nanmax(y) <= ax.get_ylim()[1]


def test_results_in_memory_plot_display_and_convert(study):
    traits = lw.read_results(study).table("traits").drop("FID", "IID")
    scan = lw.scan(lw.read_genotypes(study / "study.bed"), traits, correction="none")
    ax = lw.plot(scan, "qq", trait="trait2", ax=new_axes())
    assert ax.lines[1].get_ydata()[0] == scan.traits["trait2"].table["neg_log_10_p_value"].max()
    with pytest.raises(lw.InputError, match="name one of"):
        lw.plot(scan, "qq")
    assert "<script>" not in scan._repr_html_()
    assert scan.to_pandas().shape == scan.table.shape


def test_a_folder_displays_and_converts(results):
    assert "&lt;script&gt;" in results._repr_html_()
    assert "<script>" not in results._repr_html_()
    assert results.to_pandas()["size"].tolist() == results.groups["size"].to_list()


def test_a_large_manhattan_plot_is_small_and_keeps_its_peaks_in_natural_order():
    size = 500_000
    heights = -np.log10(np.random.default_rng(0).random(size))
    heights[[7, 400_000]] = 12, 15
    scan = pl.DataFrame({"base_pair_location": np.arange(size), "neg_log_10_p_value": heights}).with_columns(
        variant=pl.format("rs{}", "base_pair_location"), chromosome=pl.format("chr{}", 20 - pl.first() // 25_000)
    )
    plot = scan_figures.manhattan(scan)
    assert [text for _, text in plot.x.ticks] == [f"chr{number + 1}" for number in range(20)]
    assert plot.layers[1].names[:2] == ["rs400000", "rs7"]
    assert len(svg.to_html(plot)) < 400_000


@pytest.mark.parametrize("values", [[], [np.nan], [0], [3, 3], [1e-12, 2e-12], [-5e9, np.inf, 7], [1e9, 1e9 + 1]])
def test_an_axis_holds_any_values_with_a_few_distinct_ticks(values):
    axis = Axis.over("x", values)
    assert all(axis.low < value < axis.high for value in values if np.isfinite(value))
    assert 2 <= len({text for _, text in axis.ticks}) == len(axis.ticks) <= 7


def test_a_crowded_tree_keeps_every_reported_group(results):
    nodes = results.table("nodes").filter(trait="trait2")
    full, thinned = (group_figures.tree(nodes, named=named).layers[2:] for named in (None, 5))
    assert sum(len(dots.x) for dots in full) == len(nodes) > sum(len(dots.x) for dots in thinned)
    assert thinned[-1].names == full[-1].names
    assert len(thinned[-1].names) == len(results.groups.filter(trait="trait2"))


@pytest.mark.parametrize("command", ["pca", "scan", "hier", "run"])
def test_every_command_s_folder_gives_a_report_also_with_no_map_and_no_finding(command, tmp_path):
    data = lw.simulate("binary", samples=40, variants=12, causal=1, out=tmp_path / "data").folder
    (data / "noise.tsv").write_text("sample\tnoise\n" + "".join(f"S{i + 1}\t{np.sin(i)}\n" for i in range(40)))
    options = {} if command == "pca" else {"pheno": data / "noise.tsv"}
    commands.COMMANDS[command](data / "variables.tsv", pcs=2, out=tmp_path / "out", **options)
    text = (lw.report(tmp_path / "out").folder / "report.html").read_text("utf-8")
    assert "12 variables in 40 samples" in text
    assert "Scree plot" in text
    assert ("No group of variables is significant" in text) == (command in ("hier", "run"))
    assert ("Manhattan plot: noise" in text) == (command in ("scan", "run"))
