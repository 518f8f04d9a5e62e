"""A bad file gets a message with its name and the cause. A bad row is set aside with its reason."""

import gzip
import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from cppol.errors import InputError
from cppol.inputs import batches, checked, formats
from cppol.inputs.columns import classes
from tests.inputs.support import read_file

GOOD = "id,p_a,p_b\n1,0.25,0.75\n2,0.5,0.5\n"
RECORD = '{"id": 1, "p_a": 0.25, "p_b": 0.75}\n'
PARQUET = pd.read_csv(io.StringIO(GOOD)).to_parquet()


@pytest.mark.parametrize(
    ("cause", "content", "options"),
    [
        ("is empty", "", {}),
        ("is empty", "\r\n \n", {}),
        ("no column 'id'.*nearest is 'ids'.*data.columns.id", GOOD.replace("id", "ids"), {}),
        ("no column 'label'", GOOD, {"role": "anchors"}),
        ("no probability column.*data.columns.prefix", GOOD.replace("p_", "prob_"), {}),
        ("one class only", "id,p_a\n1,1\n", {}),
        ("two probabilities for the class 'a'", GOOD.replace("p_b", "P_a "), {}),
        ("'id' twice", "id,id,p_a,p_b\n", {}),
        ("no column 'p_c'", GOOD, {"columns": {"classes": ["a", "b", "c"]}}),
        ("no column 'energy'.*score.column", GOOD, {"sections": {"score": {"column": "energy"}}}),
        ("no column 'ts'", GOOD, {"columns": {"timestamp": "ts"}}),
        (
            "lists of 2 numbers.*data.columns.classes",
            'id,p\n1,"[0.5, 0.5]"\n',
            {"columns": {"probabilities": "p"}},
        ),
        ("no list, map or struct", GOOD, {"columns": {"probabilities": "p_a"}}),
        ("seems to hold probabilities in 'x_a'", "id,label,x_a,x_b\n1,a,0.2,0.8\n", {"role": "anchors"}),
        ("says logits", GOOD + "3,0.5,0.5\n" * 10, {"columns": {"logits": True}}),
        ("not UTF-8", GOOD.encode("utf-16"), {}),
        ("cut off", PARQUET[:-20], {}),
        ("cut off", PARQUET[:4] + bytes(60) + PARQUET[64:], {}),
        ("cut off", gzip.compress(GOOD.encode())[:-10], {}),
        ("cut off", GOOD + "3,0.", {}),
        ("cut off", GOOD + "3,0.5,", {}),
        ("cut off", RECORD + RECORD[:20], {}),
        ("row 2 is never closed", 'id\tp_a\tp_b\tt\n1\t1\t0\t"so\n2\t1\t0\ta "b" c\n', {}),
        ("later records have 'p_c'", RECORD * 200 + RECORD.replace("}", ', "p_c": 0}'), {}),
        ("later records have 'model'", RECORD * 200 + RECORD.replace("}", ', "model": "v2"}'), {}),
        ("orient=", pd.read_csv(io.StringIO(GOOD)).to_json(), {}),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_a_bad_file(tmp_path, cause, content, options):
    with pytest.raises(InputError, match=f"^rows.csv.*{cause}"):
        read_file(tmp_path, content, **options)


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("x,NaN,0.5", "'p_a' is blank, NaN"),
        ("x,0.5,", "'p_b' is blank, NaN"),
        ("x,0.5,#DIV/0!", "'p_b' is blank, NaN"),
        ("x,inf,-inf", "several probabilities"),
        ("x,2.5,-1.5", "data.columns.logits"),
        ("x,25,75", "percentages"),
        ("x,0.2,0.3", "sum to less than 1: a class column may be missing"),
        ("x,0,0", "sum to less"),
        ("x,0.7,0.6", "sum to more"),
        (" ,0.5,0.5", "id in 'id' is blank"),
        ("x,0.5", "fewer cells"),
        ("x,0.5,0.5,0", "fewer cells"),
    ],
)
def test_a_bad_row(tmp_path, line, reason):
    read = read_file(tmp_path, f'Title\n{GOOD}\n{line}\n"3",1,0,\n')
    assert read.ids == ["1", "2", "3"]
    assert read.probabilities.tolist() == [[0.25, 0.75], [0.5, 0.5], [1, 0]]
    (bad,) = read.rejected
    assert bad.row == 6
    assert reason in bad.reason
    assert bad.id == (line.split(",")[0].strip() if line.count(",") == 2 else "")


@pytest.mark.parametrize("line", ["null", "[1, 2]", "{oops", '{"id": 5, "p_a": "high"}'])
def test_a_bad_json_line(tmp_path, line):
    read = read_file(
        tmp_path, f'{line}\n\n{RECORD}{{"id": "007", "p_a": "1", "p_b": 0}}\n', name="rows.jsonl"
    )
    assert (read.ids, [bad.row for bad in read.rejected]) == (["1", "007"], [1])


def test_parquet_rows_keep_their_numbers_across_row_groups(tmp_path):
    values = pa.array([None if row % 2 else 0.5 for row in range(2500)], pa.float32())
    read = read_file(tmp_path, pa.table({"id": np.arange(2500), "p_a": values, "p_b": values.fill_null(0.5)}))
    assert [(bad.id, bad.row) for bad in read.rejected] == [(str(row), row + 1) for row in range(1, 2500, 2)]
    assert len(read.ids) == 1250


def test_nested_cells_of_the_wrong_shape(tmp_path):
    lists = pa.table({"id": [1, 2, 3, 4, 5], "p": [[0.2, 0.8], None, [1.0], [None, 1.0], [1.0, 0.0]]})
    read = read_file(tmp_path, lists, columns={"probabilities": "p", "classes": ["b", "a"]})
    assert (read.probabilities.tolist(), len(read.rejected)) == ([[0.8, 0.2], [0, 1]], 3)
    lines = '{"id": 1, "p": {"a": 1, "b": 0}}\n' * 200 + '{"id": 2, "p": {"a": 1, "b": 0, "c": 0}}\n'
    (bad,) = read_file(tmp_path, lines, columns={"probabilities": "p"}).rejected
    assert "names a class that the first rows lack" in bad.reason


@pytest.mark.parametrize(
    ("module", "limit", "content"),
    [
        (classes, "MAX_CLASSES", GOOD),
        (formats, "MAX_COLUMNS", GOOD),
        (checked, "MAX_POOL_ROWS", PARQUET),
        (batches, "MAX_ANCHOR_ROWS", "id,label\n1,a\n2,b\n"),
    ],
    ids=["classes", "columns", "pool", "anchors"],
)
def test_limits(tmp_path, monkeypatch, module, limit, content):
    monkeypatch.setattr(module, limit, 1)
    with pytest.raises(InputError, match=r"rows\.csv.*limit"):
        read_file(tmp_path, content, "anchors" if module is batches else "pool")
