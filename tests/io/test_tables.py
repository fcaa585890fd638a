"""Trait and covariate tables, as people save and type them."""

from importlib import import_module

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from locuswise import InputError
from locuswise.io import read_study

NAN = np.nan
Y = "1.5 -2.25 3 4.125 5.5 6 7.75 8"
CLEAN = "id,y,z\n" + "".join(f"s{at},{y},{at * at}\n" for at, y in enumerate(Y.split(), 1))
BODY = CLEAN.partition("\n")[2]
FORMS = {
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", "   "),
    "spaces and tabs": CLEAN.replace(",", " \t"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs and decimal commas": CLEAN.replace(",", "\t").replace(".", ","),
    "quoted decimal commas": '"'
    + CLEAN.replace(",", '";"').replace(".", ",").replace(";", ",").replace("\n", '"\n"')[:-1],
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "BOM": "\ufeff" + CLEAN,
    "blank lines": "\n" + CLEAN.replace("\n", "\n\n  \n"),
    "title": "Field trial, spring 2024\n" + CLEAN,
    "padded title": "Field trial,,\n,,\n" + CLEAN,
    "export details": "Exported,today\nRows,8\n\n" + CLEAN,
    "comments": "# made by a, b, c\n## more\n" + CLEAN,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "group names": ",measures,\n" + CLEAN,
    "padding": CLEAN.replace(",", " , "),
    "trailing separators": CLEAN.replace("\n", ",,\n") + ",,,,\n",
    "no final newline": CLEAN.rstrip(),
    "#IID": "#iid,y,z\n" + BODY,
    "empty corner": ",y,z\n" + BODY,
    "row names of R": '"y" "z"\n' + BODY.replace(",", " "),
    "typographic minus": CLEAN.replace("-", "−"),
    "IDs last": "".join(",".join([*line.split(",")[1:], line.split(",")[0]]) + "\n" for line in CLEAN.split()),
}


def assert_clean(study, names=("y", "z")):
    assert tuple(trait.name for trait in study.traits) == names
    assert_array_equal([trait.values for trait in study.traits], [np.array(Y.split(), float), np.arange(1, 9) ** 2])


def said(study, words):
    return [note for note in study.notes if words in note.message]


@pytest.mark.parametrize("form", FORMS)
def test_an_ordinary_file_reads_as_its_clean_twin(study_of, form):
    assert_clean(study_of(FORMS[form]))


def test_the_headerless_form_of_plink(study_of):
    text = "".join(f"{line.split(',')[0]} {line.replace(',', ' ')}\n" for line in BODY.split())
    assert_clean(study_of(text), ("PHENO1", "PHENO2"))
    assert_clean(study_of("x x 1.5 2\n" + text), ("PHENO1", "PHENO2"))


def test_gzip_parquet_and_workbooks(plink, save, tmp_path, needs):
    needs("xlsxwriter")
    frame = pl.read_csv(CLEAN.encode())
    frame.write_parquet(tmp_path / "t.parquet")
    with import_module("xlsxwriter").Workbook(tmp_path / "t.xlsx") as book:
        book.add_worksheet("Cover").write(0, 0, "Field trial")
        frame.write_excel(book, "Data", position="B3")
    for path in (save("t.csv.gz", CLEAN), tmp_path / "t.parquet", tmp_path / "t.xlsx"):
        assert_clean(read_study(plink(), pheno=path))


def test_a_workbook_keeps_numeric_ids_and_every_digit(plink, tmp_path, needs):
    needs("xlsxwriter")
    values = [1e-12, 0.123456789012345, -3e20, 4.0, 1.234]
    pl.DataFrame({"id": [1, 2, 3, 4, 48005080], "y": values}).write_excel(tmp_path / "t.xlsx")
    study = read_study(plink(["1", "2", "3", "4", "48005080"]), pheno=tmp_path / "t.xlsx")
    assert_allclose(study.traits[0].values, values, rtol=1e-14)


def test_a_quoted_cell_may_hold_separators_and_line_breaks(study_of):
    rows = CLEAN.split()
    notes = ["remark", '"lodged, then\nreplanted, twice"', '"said ""no"""', *"abcdef"]
    assert_clean(study_of("".join(f"{row},{note}\n" for row, note in zip(rows, notes, strict=True))))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("s3,3", 's3,"3'), "line 4: a quote"),
        (CLEAN.replace(",9", ',"9').replace(",16", ',"16'), "line 4: a quote"),
        (CLEAN.replace("s3,3,", "s3,"), "line 4: 2 fields"),
        (CLEAN[:-4], "line 9: 2 fields"),
        (CLEAN.replace("id,y,z", "id,y,y"), 'named "y"'),
        (CLEAN.replace("5.5", "inf"), 'line 6, column "y": "inf"'),
        (CLEAN.replace(",", "\t").replace("64", "1,064"), 'line 9, column "z": "1,064" could be'),
        (FORMS["decimal commas"].replace("64", "1.064"), 'line 9, column "z": "1.064" could be'),
        (CLEAN.replace("y", "µ").encode("cp1252"), "UTF-8"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        ("id,y\n", "no samples"),
        ("", "is empty"),
    ],
)
def test_an_ambiguous_file_stops_with_its_cause(study_of, text, message):
    with pytest.raises(InputError, match=message):
        study_of(text)


def test_all_traits_are_analysed_unless_some_are_picked_and_text_is_skipped_by_name(study_of):
    columns = {"y": Y, "site": "a b c a b c a b", "z": "1 4 9 16 25 36 49 64"}
    assert_clean(study := study_of(columns))
    assert said(study, "site is skipped")
    assert [trait.name for trait in study_of(columns, trait=["Z"]).traits] == ["z"]
    with pytest.raises(InputError, match=r'no columns named "w".*y, site, z'):
        study_of(columns, trait="w")


def test_each_trait_has_its_own_samples(study_of):
    study = study_of({"y": "NA 2 3 4 5 6 7 8", "z": "1 2 3 4 5 6 NA NA"})
    assert [trait.rows.tolist() for trait in study.traits] == [[1, 2, 3, 4, 5, 6, 7], [0, 1, 2, 3, 4, 5]]


@pytest.mark.parametrize("mark", ["NA", "na", "NaN", "nan", ".", "", "#N/A", "#n/a", "N/A"])
def test_marks_of_a_missing_value(study_of, mark):
    assert study_of(CLEAN.replace("5.5", mark)).traits[0].rows.tolist() == [0, 1, 2, 3, 5, 6, 7]


@pytest.mark.parametrize(
    ("cells", "missing", "is_code"),
    [
        ("-9 1 2 1 2 1 2 1", None, True),
        ("-9 0 1 0 1 0 1 0", None, True),
        ("-9 0.3 -1.2 2.1 0.5 -0.7 1 0", None, True),
        ("-9.0 20 90 160 3 45 71 12", None, True),
        ("-999 -20 14 -3 8 -11 2 5", None, True),
        ("-9 -20 14 -3 8 -11 2 5", None, False),
        ("-9 -8 -6 -3 0 4 2 5", None, False),
        ("-9 -20 14 -3 8 -11 2 5", ["-9"], True),
        ("-9 0.3 -1.2 2.1 0.5 -0.7 1 0", ["NA"], False),
    ],
)
def test_minus_nine_is_missing_only_when_it_is_plainly_a_code(study_of, cells, missing, is_code):
    study = study_of({"y": cells}, missing=missing)
    assert np.isnan(study.traits[0].values[0]) == is_code
    assert missing or said(study, "read as missing in 1" if is_code else "read as a value in 1")


@pytest.mark.parametrize(
    ("control", "case"), [("0", "1"), ("1", "2"), ("control", "Case"), ("no", "yes"), ("FALSE", "TRUE"), ("1.0", "2.0")]
)
def test_cases_and_controls(study_of, control, case):
    study = study_of({"y": f"{case} {control} NA {case} -9 {control} {control} {control}"})
    assert study.traits[0].kind == "binary"
    assert_array_equal(study.traits[0].values, [1, 0, NAN, 1, NAN, 0, 0, 0])
    assert said(study, f"2 cases ({case.removesuffix('.0')}) and 4 controls")


def test_a_misspelt_case_stops(study_of):
    with pytest.raises(InputError, match='"csae" beside'):
        study_of({"y": "case control case csae control control case case"})


def test_zero_one_two_is_plink_coding_in_a_fam_and_ambiguous_elsewhere(study_of, plink):
    cells = "0 1 2 1 2 1 2 1"
    coded = [NAN, 0, 1, 0, 1, 0, 1, 0]
    fam = [f"f s{at} 0 0 1 {cell} {at}.5" for at, cell in enumerate(cells.split())]
    first, extra = read_study(plink(fam)).traits
    assert_array_equal([first.values, extra.values], [coded, np.arange(8) + 0.5])
    with pytest.raises(InputError, match="--trait-type"):
        study_of({"y": cells})
    assert_array_equal(study_of({"y": cells}, trait_type="binary").traits[0].values, coded)
    assert_array_equal(study_of({"y": cells}, trait_type="quantitative").traits[0].values, [0, 1, 2, 1, 2, 1, 2, 1])


@pytest.mark.parametrize("word", ["<0.1", "12..3", "#DIV/0!"])
def test_a_stray_word_stops_with_its_line_and_value(study_of, word):
    stray = {"x": Y.replace("5.5", word)}
    for tables in ((stray, None), ({"y": Y}, stray)):
        with pytest.raises(InputError, match=f'line 6, column "x": "{word}"'):
            study_of(*tables)
    assert len(study_of(stray, missing=word).traits[0].rows) == 7


@pytest.mark.parametrize("form", ["{}kg", "{}%", "${}"])
def test_numbers_with_units_do_not_become_categories(study_of, form):
    ids = [f"s{at}" for at in range(100)]
    text = "id,y,weight\n" + "".join(f"{name},{at},{form.format(at % 30)}\n" for at, name in enumerate(ids))
    with pytest.raises(InputError, match='column "weight"'):
        study_of(text, fam=ids, covar_name="weight")


def test_text_and_marked_covariates_become_indicators(study_of):
    study = study_of({"y": Y}, {"sex": "F M F M F M M F", "batch": "1 1 2 2 3 3 1 2"}, categorical="batch")
    assert study.covariate_names == ("intercept", "sex=M", "batch=2", "batch=3")
    assert_array_equal(study.covariates.T[1:3], [[0, 1, 0, 1, 0, 1, 1, 0], [0, 0, 1, 1, 0, 0, 0, 1]])


def test_labels_that_differ_only_in_spelling_are_one_level_unless_marked(study_of):
    site, call = {"site": "Rhône rhône Rho\u0302ne Rhône. Hill Hill Rhône HILL"}, {"call": "AA Aa aa " * 2 + "AA AA"}
    assert study_of({"y": Y}, site).covariate_names == ("intercept", "site=Rhône")
    assert len(study_of({"y": Y}, call).covariate_names) == 3
    assert len(study_of({"y": Y}, {"site": "Hill hill " * 4}, categorical="site").covariate_names) == 2


@pytest.mark.parametrize(
    "cells", ["1,234.5;2,000;7", "1.234,5;2.000;7", "1\u202f234,5;2\u202f000;7", "1'234.5;2'000;7"]
)
def test_separators_of_thousands_are_removed_where_a_cell_shows_what_they_are(study_of, cells):
    text = "id;y\n" + "".join(f"s{at};{cell}\n" for at, cell in enumerate(2 * cells.split(";"), 1))
    assert_array_equal(study_of(text).traits[0].values[:3], [1234.5, 2000, 7])


def test_a_missing_covariate_drops_the_sample_unless_it_drops_most(study_of):
    study = study_of({"y": Y}, {"age": "NA 3 1 4 1 5 9 2"})
    assert study.covariate_names == ("intercept", "age")
    assert study.traits[0].rows.tolist() == [1, 2, 3, 4, 5, 6, 7]
    assert said(study, "for lack of age")[0].count == 1
    with pytest.raises(InputError, match=r"5 of the 8 samples.*\(age\)"):
        study_of({"y": Y}, {"age": "NA NA NA NA NA 5 9 2"})


@pytest.mark.parametrize("twice", [False, True])
def test_one_sheet_holds_traits_and_covariates(study_of, tmp_path, plink, twice):
    study = study_of(CLEAN, covar_name=["z"])
    if twice:
        study = read_study(plink(), pheno=tmp_path / "pheno.txt", covar=tmp_path / "pheno.txt", covar_name="z")
    assert [trait.name for trait in study.traits] == ["y"]
    assert study.covariate_names == ("intercept", "z")


def test_a_trait_is_taken_for_a_covariate_only_if_it_has_its_values(study_of):
    study = study_of({"V1": Y, "age": "3 1 4 1 5 9 2 6", "MAT": Y}, {"V1": "2 7 1 8 2 8 1 8", "age": "3 1 4 1 5 9 2 6"})
    assert [trait.name for trait in study.traits] == ["V1", "MAT"]


def test_redundant_covariates_are_dropped_by_name(study_of):
    age = {"age": "3 1 4 1 5 9 2 6"}
    study = study_of({"y": Y}, {"same": "0.1 " * 8, **age, "months": "37 13 49 13 61 109 25 73", "site": "a " * 8})
    assert_array_equal(study.covariates, study_of({"y": Y}, age).covariates)
    assert [note.message.split()[0] for note in said(study, "is dropped")] == ["same", "months", "site"]


def test_unusable_traits_are_skipped_with_the_reason_and_none_left_is_an_error(study_of):
    unusable = {"flat": "2.5 " * 8, "few": "1 2 3 NA NA NA NA NA"}
    study = study_of({"y": Y, **unusable})
    assert [trait.name for trait in study.traits] == ["y"]
    assert said(study, "flat is skipped: it is constant")
    assert said(study, "few is skipped: 3 samples")
    with pytest.raises(InputError, match=r"(?s)no trait.*flat.*few"):
        study_of(unusable)
