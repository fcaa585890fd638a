import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from locuswise.io import file_stems, read_result, write_table


def test_numbers_are_written_as_printf_writes_nine_digits(tmp_path):
    random = np.random.default_rng(0)
    edges = [0, 1, 10, 0.1, 1e-4, 1e-5, 9.9999999996, 0.99999999996e-4, 1e7, 12345678, 1e300, 1.7e308, 2.3e-308, 1e-320]
    values = np.r_[
        edges, random.normal(size=20_000), random.normal(size=20_000) * 10 ** random.uniform(-307, 307, 20_000)
    ]
    write_table(pl.DataFrame({"x": values}), tmp_path / "t.tsv")
    assert (tmp_path / "t.tsv").read_text().split()[1:] == [f"{value:.9g}" for value in values]


def test_gaps_whole_numbers_and_other_types(tmp_path):
    columns = {
        "x": [np.nan, None, -np.inf],
        "n": [0, None, -120],
        "big": [2**63 - 1, 1, None],
        "on": [True, None, False],
    }
    write_table(pl.DataFrame(columns), tmp_path / "t.tsv")
    expected = "x n big on\nNA 0 9223372036854775807 true\nNA NA 1 NA\n-inf -120 NA false\n"
    assert (tmp_path / "t.tsv").read_text() == expected.replace(" ", "\t")
    write_table(pl.DataFrame(columns).clear(), tmp_path / "t.tsv")
    assert read_result(tmp_path / "t.tsv").shape == (0, 4)


def test_text_that_a_spreadsheet_would_run_stays_text(tmp_path):
    write_table(pl.DataFrame({"=name": ["=1+1", "@x", "+cmd", "-2+3", " =1", "-", "a=b"]}), tmp_path / "t.tsv")
    expected = ["'=name", "'=1+1", "'@x", "'+cmd", "'-2+3", "' =1", "-", "a=b"]
    assert (tmp_path / "t.tsv").read_text().splitlines() == expected


@given(
    st.lists(st.none() | st.sampled_from(["NA", "007", "'NA"]) | st.text("'\"=+-\t\r\n aé", max_size=4), min_size=20)
)
def test_any_text_reads_back(tmp_path_factory, texts):
    frame = pl.DataFrame({"variant": pl.Series(texts, dtype=pl.String), "size": range(len(texts))})
    write_table(frame, path := tmp_path_factory.getbasetemp() / "t.tsv")
    assert_frame_equal(read_result(path), frame)


@pytest.mark.parametrize("odd", ["NA", "", "=1", " @", "-2+3", 'a"b', "a\tb", "'=1", "\u00a0=1"])
def test_one_odd_cell_among_plain_ones_is_escaped(tmp_path, odd):
    write_table(frame := pl.DataFrame({"variant": ["rs1", odd, "rs2"]}), tmp_path / "t.tsv")
    assert (tmp_path / "t.tsv").read_text().split("\n")[2] != odd
    assert_frame_equal(read_result(tmp_path / "t.tsv"), frame)


def test_rows_can_be_appended(tmp_path):
    frame = pl.DataFrame({"variant": [f"v{at}" for at in range(100_000)], "beta": 0.5})
    write_table(frame[:70_000], tmp_path / "t.tsv")
    write_table(frame[70_000:], tmp_path / "t.tsv", append=True)
    assert_frame_equal(read_result(tmp_path / "t.tsv"), frame)


def test_file_names_are_safe_and_distinct():
    stems = file_stems(["hdl", "HDL", "../../etc/x", "a/b", "a:b", "a_b_2", "", "é" * 300])
    assert stems[:7] == ["hdl", "HDL_2", "_.__._etc_x", "a_b", "a_b_2", "a_b_2_2", "trait"]
    assert len(stems[7].encode()) <= 120
