"""Text that is cut a block at a time reads as it does line by line."""

import tempfile
from pathlib import Path
from unittest.mock import patch

from hypothesis import given, settings
from hypothesis import strategies as st

from cppol.config.data import Csv
from cppol.errors import InputError
from cppol.inputs import find_files
from cppol.inputs.columns.values import texts
from cppol.inputs.formats import blocks, open_table
from cppol.inputs.formats.table import Selection
from cppol.store.folders import open_folder
from tests.inputs.support import DAY

CELLS = ["a", "é閉", "", " ", '""', '"b,c"', '"two\nlines"', '"5"" nail"', '"\n"'] * 4 + [
    '5"',
    ' "d,e"',
    '"open',
]
CSV_ROWS = st.lists(st.sampled_from(CELLS), min_size=3, max_size=3).map(",".join)
JSON_ROWS = ['{"id": "a", "x": "1", "y": "é"}'] * 6 + ['{"id": "b"}', ' {"id": "c"}', "", " ", '{"id": "cut']
ENDS = st.sampled_from(["\n", "\r\n", "\r"])
quick = settings(deadline=None, derandomize=True, max_examples=300)


def read(file, glance):
    try:
        table = open_table(file, lambda cells: len(cells & {"id", "x", "y"}), Csv())
        chunks = list(table.read(Selection(("id", "x", "y"), rows=3, glance=glance)))
    except InputError as error:
        return str(error)
    assert all(len(chunk.rows) <= 3 for chunk in chunks)
    rows = [
        row
        for chunk in chunks
        for row in zip(
            chunk.rows, *(texts(column).to_pylist() for column in chunk.columns.values()), strict=True
        )
    ]
    return rows, [row for one in chunks for row in one.broken], [c.unfinished for c in chunks if c.unfinished]


def check(name, text, size):
    with tempfile.TemporaryDirectory() as folder, patch.object(blocks, "BLOCK_CHARACTERS", size):
        Path(folder, name).write_bytes(text.encode())
        (file,) = find_files(open_folder(folder), name, [DAY])[DAY]
        assert read(file, glance=False) == read(file, glance=True)


@quick
@given(
    st.lists(CSV_ROWS | st.sampled_from(["", "a,b", "a,b,c"]), max_size=12),
    ENDS,
    st.booleans(),
    st.integers(1, 60),
)
def test_csv(rows, end, finished, size):
    check("pool.csv", end.join(["id,x,y", *rows]) + end * finished, size)


@quick
@given(st.lists(st.sampled_from(JSON_ROWS), max_size=12), ENDS, st.booleans(), st.integers(1, 200))
def test_json_lines(rows, end, finished, size):
    check("pool.jsonl", end.join([JSON_ROWS[0], *rows]) + end * finished, size)


def test_a_block_that_arrow_splits_among_threads_keeps_its_rows(tmp_path):
    text = "id,x,y\n" + "".join(f'{row},"line\nend, {row}",{"z" * 3000}\n' for row in range(1500))
    (tmp_path / "pool.csv").write_text(text + f"last,,{'z' * 3_000_000}\n")
    (file,) = find_files(open_folder(str(tmp_path)), "pool.csv", [DAY])[DAY]
    rows, broken, _ = read(file, glance=False)
    assert [row[:3] for row in rows[:-1]] == [(n + 2, str(n), f"line\nend, {n}") for n in range(1500)]
    assert (len(rows[-1][3]), broken) == (3_000_000, [])
