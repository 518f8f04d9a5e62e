import io

import openpyxl
import pytest

from cppol.errors import InputError
from cppol.inputs.formats import text_table
from cppol.inputs.formats.text_table import read_text_table

WANTED = ["item", "label"]


def workbook(*sheets):
    book, out = openpyxl.Workbook(), io.BytesIO()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(out)
    return out.getvalue()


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
    table = read_text_table("sheet", data, WANTED)
    assert table[WANTED].to_numpy().tolist() == [["k1", "NA"], ["k2", "3"], ["k3", ""]]
    assert list(table.index) == rows


def test_undecodable_bytes_show():
    assert read_text_table("sheet", b"item,label\nk1,caf\xe9\n", WANTED)["label"][2] == "caf\ufffd"


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"a,b\n1,2\n", "no header row"),
        ("item,label\nk1,a\n".encode("utf-16"), "UTF-8"),
        (b"item,label,Label\nk1,a,b\n", "two columns"),
        (b'item,text,label\nk1,"oops,a\nk2,say "hi",b\n', "row 2 is never closed"),
        (b"item,text,label\nk1,hello, world,a\n", "row 2 has 4 cells"),
        (workbook([WANTED])[:-40], "not a readable"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_sheet_names_the_cause(data, cause):
    with pytest.raises(InputError, match=f"sheet.csv.*{cause}"):
        read_text_table("sheet.csv", data, WANTED)


@pytest.mark.parametrize("limit", ["MAX_SHEET_ROWS", "MAX_SHEET_BYTES", "MAX_COLUMNS"])
def test_limits(monkeypatch, limit):
    monkeypatch.setattr(text_table, limit, 1)
    with pytest.raises(InputError, match="limit"):
        read_text_table("sheet", b"item,label\nk1,a\nk2,b\n", WANTED)
