import io
import json
import re

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cppol.labeling_tools.protocol import SKIPPED
from cppol.labels import returned
from cppol.labels.returned import is_sheet, read_answers, read_sheet
from cppol.records.ledger import Answer
from tests.monitors import Site


def read(name, data):
    answers, problems = read_answers(name, data if isinstance(data, bytes) else data.encode())
    return [(answer.row, answer.item, answer.label) for answer in answers], problems


def workbook(*tabs):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for rows in tabs:
        tab = book.create_sheet()
        for row in rows:
            tab.append(row)
    book.save(file)
    return file.getvalue()


@pytest.mark.parametrize(
    "path", ["labels/a.csv", "labels/ann/Copy of a (1).XLSX", "a", "labels/20260301", "a.ods"]
)
def test_a_sheet_may_have_any_name(path):
    assert is_sheet(path)


@pytest.mark.parametrize(
    "name",
    [
        ".DS_Store",
        "~$a.xlsx",
        ".~lock.a.csv#",
        "a.csv~",
        "a.TMP",
        "a.csv.crdownload",
        "Thumbs.db",
        "4F2A1C00",
        "__MACOSX/a.csv",
        ".ipynb_checkpoints/a-checkpoint.csv",
        "a.csv:Zone.Identifier",
        "folder/",
    ],
)
def test_what_editors_leave_behind_is_no_sheet(name):
    assert not is_sheet(f"labels/{name}")


def test_an_answer_has_its_key_its_label_as_typed_and_its_place():
    data = b"item,id,label\nr1-a,1,\n R1-B ,2,Pay Bill\nr1-c,3,  \n"
    assert read_answers("labels/a.csv", data) == (
        [Answer(item="r1-b", label="Pay Bill", source="labels/a.csv", row=3, id="2")],
        [],
    )


@pytest.mark.parametrize(
    "data",
    [
        "item,label\nr1-a,NA\nr1-b,7\n",
        "\ufeffLabel;notes;ITEM \r\nNA;a, b;R1-A\r\n7;;r1-b",
        "item\tlabel\nr1-a\tNA\nr1-b\t7\n\t\n",
        workbook([["item", "label"], ["r1-a", "NA"], ["r1-b", 7.0]]),
    ],
    ids=["clean", "semicolons", "tabs", "workbook"],
)
def test_every_way_of_saving_reads_the_same(data):
    assert read("a.csv", data) == ([(2, "r1-a", "NA"), (3, "r1-b", "7")], [])


def test_every_tab_of_answers_counts():
    tabs = [["item", "label"], ["r1-a", "x"], ["Total", 1]], [["notes"]], [["label", "item"], ["y", "r1-b"]]
    answers, problems = read_answers("a.xlsx", workbook(*tabs))
    found = [(answer.place, answer.item, answer.label) for answer in answers]
    assert (found, problems) == (
        [("worksheet 2, row 2", "r1-a", "x"), ("worksheet 4, row 2", "r1-b", "y")],
        [],
    )


def test_sheets_pasted_together_count_in_full():
    assert read("a.csv", "item,label\nr1-a,x\nitem,label\nr2-a,y\n") == (
        [(2, "r1-a", "x"), (4, "r2-a", "y")],
        [],
    )


def test_a_label_with_no_item_is_reported_and_the_rest_count():
    answers, (problem,) = read("a.csv", "item,label\n,cat\nr1-b,dog\n")
    assert answers == [(3, "r1-b", "dog")]
    assert problem.startswith("a.csv, row 2: the label has no item")


def test_a_sheets_problems_are_counted_rightly(tmp_path):
    site = Site(tmp_path)
    site.folder.write("labels/a.csv", b"item,label\n" + b",cat\n" * 500)
    assert site.command("labels").err.splitlines()[10:] == ["Warning: labels/a.csv: 490 more problems."]


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.csv", "item,answer\nr1-a,cat\n", 'no "label" column'),
        ("a.csv", "id,label\n1,cat\n", 'no "item" column'),
        ("a.csv", "item,label,Label\nr1-a,cat,dog\n", "two columns"),
        ("a.csv", "", "empty"),
        ("a.xlsx", workbook([["item", "label"]])[:900], "workbook"),
        ("a.json", '[{"id": 1, "data"', "export"),
        ("a.json", '[{"id": 1, "item": "r1-a", "label": "cat"}]', "JSON-MIN"),
        ("a.json", "[" * 100_000, "export"),
    ],
    ids=range(8),
)
def test_a_bad_file_is_one_problem_that_names_it_and_the_cause(name, data, cause):
    answers, (problem,) = read(name, data)
    assert answers == []
    assert name in problem
    assert cause in problem


@settings(derandomize=True, deadline=None, max_examples=200)
@given(
    st.sampled_from(["a.csv", "a.json"]),
    st.sampled_from([b"", b"item,label\n", b"annotation_id,item,label\n1,a,{", b"PK\x03\x04", b"sep="]),
    st.binary(max_size=40) | st.text('",;\r\n\x00a {}').map(str.encode),
)
def test_no_content_raises(name, start, rest):
    answers, problems = read_answers(name, start + rest)
    assert all(answer.item and answer.label for answer in answers)
    assert all(name in problem for problem in problems)


def _part(name, **value):
    return {"from_name": name, "value": value}


def test_a_json_export_gives_annotations_and_nothing_else():
    guess = {"result": [_part("label", choices=["guess"])]}
    annotations = [
        [{"result": [_part("label", choices=["cat"]), _part("notes", text=["hm"])], "prediction": guess}],
        [{"result": [_part("label", choices=["skip"])]}, {"result": [_part("new_class", text=["fox"])]}],
        [{"result": [_part("label", choices=["cat"])], "was_cancelled": True}],
        [{"result": []}],
        [],
    ]
    tasks = [
        {
            "id": n,
            "data": {"item": f"R1-{n}"},
            "annotations": given,
            "predictions": [guess],
            "drafts": [guess],
        }
        for n, given in enumerate(annotations, 1)
    ]
    assert read("export.JSON", json.dumps(tasks)) == (
        [
            (1, "r1-1", "cat"),
            (2, "r1-2", "skip"),
            (2, "r1-2", "fox"),
            (3, "r1-3", SKIPPED),
            (4, "r1-4", SKIPPED),
        ],
        [],
    )


def test_a_csv_export_tells_an_empty_annotation_from_none():
    data = (
        "annotation_id,id,item,label,new_class\n"
        '1,1,r1-a,cat,\n2,2,r1-b,,fox\n3,3,r1-c,,\n,4,r1-d,,\n4,5,r1-e,"{""choices"":[""a"",""b""]}",\n'
    )
    assert read("export.csv", data) == (
        [(2, "r1-a", "cat"), (3, "r1-b", "fox"), (4, "r1-c", SKIPPED), (6, "r1-e", "a"), (6, "r1-e", "b")],
        [],
    )


@pytest.mark.parametrize(
    ("line", "kept"), [("k2,hello, world,b", ["k1", "k3"]), ('k2,"a stray quote,b', ["k1"])]
)
def test_a_broken_row_is_reported_and_the_rows_that_can_be_read_count(line, kept):
    answers, (problem,) = read_answers("sheet.csv", f"item,text,label\nk1,x,a\n{line}\nk3,z,c\n".encode())
    assert [answer.item for answer in answers] == kept
    assert "row 3" in problem


@pytest.mark.parametrize(
    ("data", "rows"),
    [
        (b"item,label\nk1,NA\nk2,3\nk3,\n", [2, 3, 4]),
        (b"\xef\xbb\xbf Item ;LABEL\r\nk1;NA\r\n;\r\nk2;3\r\nk3", [2, 4, 5]),
        (b"label\titem\rNA\tk1\r3\tk2\r\tk3\r", [2, 3, 4]),
        (b"sep=:\nitem:label\nk1:NA\nk2:3\nk3:\n", [3, 4, 5]),
        (b"Label,March batch\n\n,item,label\n0,k1,NA\n1,k2,3\n2,k3,\n", [4, 5, 6]),
        (b'item, text, label\nk1, "a,\n""b""", NA\nk2, 5" nail, 3\nk3,caf\xe9,\n', [2, 3, 4]),
        (
            workbook([["Read me"]], [["Title"], [], ["Item", "label"], ["k1", "NA"], ["k2", 3.0], ["k3"]]),
            [4, 5, 6],
        ),
    ],
    ids=["clean", "windows", "mac", "sep", "title", "quotes", "xlsx"],
)
def test_a_sheet_as_people_save_it(data, rows):
    table = read_sheet("sheet", data, problems := [])
    assert not problems
    assert [[cells["item"], cells["label"]] for cells in table.values()] == [
        ["k1", "NA"],
        ["k2", "3"],
        ["k3", ""],
    ]
    assert list(table) == rows


def test_undecodable_bytes_show():
    assert read_sheet("sheet", b"item,label\nk1,caf\xe9\n", [])[2]["label"] == "caf\ufffd"


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"a,b\n1,2\n", "no header row"),
        ("item,label\nk1,a\n".encode("utf-16"), "UTF-8"),
        (b"item,label,Label\nk1,a,b\n", "two columns"),
        (b'item,text,label\nk1,"oops,a\nk2,say "hi",b\n', "row 2 is never closed"),
        (b"item,text,label\nk1,hello, world,a\n", "row 2 has 4 cells"),
        (workbook([["item", "label"]])[:-40], "not a readable"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_sheet_names_the_cause(data, cause):
    answers, (problem,) = read("sheet.csv", data)
    assert not answers
    assert re.search(f"sheet.csv.*{cause}", problem)


@pytest.mark.parametrize("limit", ["MAX_SHEET_ROWS", "MAX_SHEET_BYTES", "MAX_COLUMNS"])
def test_limits(monkeypatch, limit):
    monkeypatch.setattr(returned, limit, 1)
    answers, (problem,) = read("sheet", b"item,label\nk1,a\nk2,b\n")
    assert not answers
    assert "limit" in problem
