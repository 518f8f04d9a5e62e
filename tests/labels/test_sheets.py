import csv
import io
import re

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cppol.labels.returned import read_answers
from cppol.labels.sheets import sheet_bytes, spreadsheet_safe
from cppol.records.ledger import Item
from tests.labels.support import items

FORMULAS = [
    "=1+1",
    "+1+1",
    "-1+1",
    "@SUM(1)",
    "  =1",
    "\t=1",
    "\r=1",
    "＝1",
    "\x00=1",
    "a;=1",
    "a\n=1",
    'a;"=1',
]


def grid(data, delimiter=","):
    return list(csv.reader(io.StringIO(data.decode("utf-8-sig"), newline=""), delimiter=delimiter))


def formulas(data):
    """The cells that would run, whichever delimiter the spreadsheet expects."""
    cells = [cell for delimiter in ",;\t" for row in grid(data, delimiter) for cell in row]
    return [cell for cell in cells if re.match(r"\s*([=+@＝]|-(?![\d.]+(,|$)))", cell)]


def test_the_sheet_keeps_the_order_and_the_text():
    texts = ['say "hi", twice', "two\nlines", "été 日本", "", "-5"]
    data = sheet_bytes(items(texts), ["text"])
    assert data.startswith(b"\xef\xbb\xbfitem,id,text,label\r\n")
    assert grid(data)[1:] == [[it.item, it.id, it.show["text"], ""] for it in items(texts)]
    assert read_answers("a.csv", data) == ([], [])


@pytest.mark.parametrize("text", FORMULAS)
def test_no_cell_id_or_header_is_a_formula(text):
    assert formulas(sheet_bytes([Item(item="r1-a", id=text, show={text: text})], [text])) == []


def test_plain_csv_would_hold_formulas():
    assert formulas(b"item,text\r\nr1-a,=1\r\nr1-b,a;@2\r\n") == ["=1", "@2"]


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(st.text('=+@-;,"\t\r\n a\x00é'), min_size=1, max_size=4))
def test_any_text_is_inert_and_leaves_the_labels_in_their_column(texts):
    data = sheet_bytes(items(texts), ["text"])
    assert formulas(data) == []
    filled = io.StringIO()
    header, *rows = grid(data)
    csv.writer(filled).writerows([header, *([*row[:-1], f"c{n}"] for n, row in enumerate(rows))])
    answers, problems = read_answers("a.csv", filled.getvalue().encode())
    assert problems == []
    assert [(a.item, a.label) for a in answers] == [(it.item, f"c{n}") for n, it in enumerate(items(texts))]


def test_a_shown_column_never_passes_for_one_of_ours():
    show = ["shown_label", " Label", "item", "ID", "annotation_id"]
    data = sheet_bytes([Item(item="r1-a", id="7", show=dict.fromkeys(show, "cat"))], show)
    shown = ["shown_label", "shown_shown_Label", "shown_item", "shown_ID", "shown_annotation_id"]
    assert grid(data)[0] == ["item", "id", *shown, "label"]
    assert read_answers("a.csv", data) == ([], [])


def test_a_long_text_fits_one_cell_of_excel():
    (_, row) = grid(sheet_bytes(items(["😀" * 50_000]), ["text"]))
    assert len(row[2].encode("utf-16-le")) // 2 <= 32_767


def test_a_safe_frame_differs_only_in_its_formulas():
    frame = pd.DataFrame(
        {"=a": ["=1", None], "n": [-1, 2], "kind": pd.Categorical(["@x", "-1"]), "any": [-1.5, "+x"]},
        index=[7, 7],
    )
    before = frame.copy()
    assert (
        spreadsheet_safe(frame).to_csv(lineterminator="\n")
        == ",'=a,n,kind,any\n7,'=1,-1,'@x,-1.5\n7,,2,-1,'+x\n"
    )
    assert frame.equals(before)
    assert spreadsheet_safe(frame.iloc[:0]).shape == (0, 4)
