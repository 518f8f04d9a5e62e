import pytest

from cppol.names import AmbiguousLabel, ClassIndex

RETYPED = {
    "3-5": [
        "5-Mar",
        "03-May",
        "Mar 5",
        "3/5/2026",
        "05.03.2026",
        "03/05/26",
        "2026-03-05",
        "46086",
        "05. Mrz",
    ],
    "1/2": ["2-Jan", "01/02", "2026-01-02 00:00:00", "1/2/2026 12:00:00 AM", "0.5", "1月2日"],
    "10-20": ["20-Oct", "Oct-20", "2020-10-01"],
    "6-50": ["Jun-50", "1950-06-01"],
    "10%": ["0.1", "0,1", "10.00%", "10,00 %"],
    "1e3": ["1000", "1.00E+03", "1,00E+03"],
    "TRUE": ["True", "WAHR"],
    "1:30": ["01:30", "01:30:00", "1:30:00 AM", "0.0625"],
    "25:30": ["25:30:00", "1 day, 1:30:00"],
    "SEPT7": ["7-Sep", "Sep-07", "2026-09-07"],
    "MAR1": ["1-Mar", "2026-03-01"],
    "$5": ["5", "$5.00", "5.0"],
    "2,000": ["2000", "2,000.00", "2"],
    "(7)": ["-7"],
    "1234567890123456789": ["1.23457E+18", "1234567890123460000"],
}
INDEX = ClassIndex(list(RETYPED))


@pytest.mark.parametrize("name", RETYPED)
def test_a_class_is_found_as_a_spreadsheet_writes_it(name):
    assert {label: INDEX.find(label) for label in RETYPED[name]} == dict.fromkeys(
        RETYPED[name], INDEX.classes.index(name)
    )


def test_other_values_stay_new():
    labels = ["5-3", "6-8", "2026-06-08", "8-Jun", "0.2", "20%", "€5", "1:31", "3.5", "MAR2", "FALSE", "mar"]
    assert [label for label in labels if INDEX.find(label) is not None] == []
    assert (
        ClassIndex(["2026-03-05"]).find("2026-05-03") is ClassIndex(["2025-03-05"]).find("2026-03-05") is None
    )


def test_a_date_that_two_classes_could_become_is_ambiguous_until_an_alias_settles_it():
    with pytest.raises(AmbiguousLabel):
        ClassIndex(["1-2", "2-1"]).find("2026-01-02")
    assert ClassIndex(["1-2", "2-1"], {"2026-01-02": "2-1"}).find("2026-01-02") == 1
    assert ClassIndex(["10%"], {"0.1": "0.1"}).find("0.1") is None
