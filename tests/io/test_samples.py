import numpy as np
import pytest
from numpy.testing import assert_array_equal

from locuswise import InputError
from locuswise.io import read_genotypes, read_study


def table(header, *rows):
    return "\n".join([header, *rows]) + "\n"


def test_tables_are_joined_on_id_not_position(study_of):
    study = study_of(table("id,y", *(f"s{at},{at}.5" for at in (3, 1, 8, 2, 7, 5, 6, 4))))
    assert_array_equal(study.traits[0].values, np.arange(1, 9) + 0.5)


def test_ids_are_text(study_of):
    ids = ["007", "7", "1e5", "100000", "NA", "6952_7#3"]
    study = study_of(table("id,y", *reversed([f"{name},{at}.5" for at, name in enumerate(ids)])), fam=ids)
    assert_array_equal(study.traits[0].values, np.arange(6) + 0.5)


FAMILIES = [f"{family} {child} 0 0 0 -9" for family in "ab" for child in (1, 2, 3)]


@pytest.mark.parametrize("header", ["FID IID y", "#FID\tIID\ty", "#fid iid y", ""])
def test_the_same_iid_in_two_families_is_told_apart(study_of, header):
    rows = ["b 1 3.5", "b 2 4.5", "b 3 5.5", "a 1 0.5", "a 2 1.5", "a 3 2.5"]
    text = table(header, *rows)
    study = study_of(text.replace(" ", "\t") if "\t" in header else text, fam=FAMILIES)
    assert_array_equal(study.traits[0].values, np.arange(6) + 0.5)


def test_a_repeated_iid_without_families_stops(study_of):
    with pytest.raises(InputError, match=r'"1" more than once.*FID and IID'):
        study_of("IID y\n1 1.5\n2 2.5\n3 3.5\n", fam=FAMILIES)


def test_a_family_of_zeros_does_not_block_the_join(study_of):
    study = study_of(
        table("FID IID y", *(f"f s{k} {k}.5" for k in range(5))), fam=[f"0 s{k} 0 0 0 -9" for k in range(5)]
    )
    assert len(study.traits[0].rows) == 5


def test_a_sample_in_no_kmer_line_is_unmatched_and_counted(save):
    kmers = save("kmers.txt", "ACG | a:1 b:1\nCCG | c:1 d:2 e:1\n")
    study = read_study(kmers, pheno=save("y.csv", "id,y\na,1.1\nb,2\nc,3\nd,4\ne,5\nf,6\n"))
    assert study.genotypes.samples["sample"].to_list() == list("abcde")
    assert [note.count for note in study.notes if "no genotypes" in note.message] == [1]


@pytest.mark.parametrize(("matching", "words"), [(0, "none of the 8"), (3, "only 3 of the 8")])
def test_too_few_matches_stop_with_ids_from_both_sides(study_of, matching, words):
    with pytest.raises(InputError, match=rf"(?s){words}.*x\d, x\d.*s\d, s\d.*--id-column"):
        study_of(table("id,y", *(f"{'s' if at <= matching else 'x'}{at},{at}.5" for at in range(1, 9))))


@pytest.mark.parametrize(
    "listed", ["s1\ns2\ns3\ns4\ns19\n", "s1 s1\ns2 s2\ns3 s3\ns4 s4\ns19 s19\n", "#IID\ns19\ns4\ns3\ns2\ns1"]
)
def test_keep_states_a_subset(study_of, save, listed):
    rows = [f"{'s' if at <= 4 else 'x'}{at},{at}.5" for at in range(1, 21)]
    study = study_of(table("id,y", *rows), fam=[f"s{at}" for at in range(1, 21)], keep=save("keep.txt", listed))
    assert_array_equal(study.traits[0].values, [1.5, 2.5, 3.5, 4.5, np.nan])
    assert_array_equal(study.genotypes.matrix.values([0])[0], [0, 1, 2, 0, 0])


def test_keep_with_no_match_stops(plink, save):
    with pytest.raises(InputError, match="none of the samples"):
        read_genotypes(plink(), keep=save("keep.txt", "x1\nx2\n"))


def test_a_repeated_sample_stops_unless_its_rows_are_identical(study_of):
    rows = [f"s{at},{at}.5" for at in range(1, 9)]
    assert_array_equal(study_of(table("id,y", *rows, "s2,2.5")).traits[0].values, np.arange(1, 9) + 0.5)
    with pytest.raises(InputError, match=r'"s2" twice.*lines 3 and 10'):
        study_of(table("id,y", *rows, "s2,2.6"))


def test_row_numbers_are_not_taken_for_numeric_ids(study_of):
    rows = [f"{at + 1},{6 - at},{6 - at}.5" for at in range(6)]
    fam = list("123456")
    study = study_of(table(",sample,y", *rows), fam=fam)
    assert [trait.name for trait in study.traits] == ["y"]
    assert_array_equal(study.traits[0].values, np.arange(1, 7) + 0.5)
    with pytest.raises(InputError, match=r"plot, line.*--id-column"):
        study_of(table("plot,line,y", *rows), fam=fam)
    chosen = study_of(table("plot,line,y", *rows), fam=fam, id_column="line", trait="y")
    assert_array_equal(chosen.traits[0].values, np.arange(1, 7) + 0.5)


def test_numeric_ids_under_a_header_of_years(study_of):
    study = study_of(table("line,2,3", *(f"{at},{at}.5,{at}.25" for at in range(1, 7))), fam=list("123456"))
    assert [trait.name for trait in study.traits] == ["2", "3"]
    assert_array_equal(study.traits[0].values, np.arange(1, 7) + 0.5)


def test_headerless_ids_and_counts_are_not_fid_and_iid(study_of):
    study = study_of(table("", *(f"{at} {7 - at}" for at in range(1, 7))), fam=list("123456"))
    assert_array_equal(study.traits[0].values, [6, 5, 4, 3, 2, 1])
