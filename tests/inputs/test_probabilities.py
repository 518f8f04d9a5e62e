import json
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.special import log_softmax, softmax

from cppol.inputs.formats import parquet, slabs
from cppol.names import ClassIndex
from tests.inputs.support import read_file
from tests.real_data import real_table

REAL = ["clinc150", "banking77", "banking77_tfidf", "cleanlab_cifar10", "cleanlab_imdb"]


def frame(values):
    return pd.DataFrame(values).add_prefix("p_").rename_axis("id").reset_index()


def simulated_logits(classes, rows=1000):
    """A confident model, whose other classes share a long tail."""
    rng = np.random.default_rng(classes)
    logits = rng.normal(size=(rows, classes))
    logits[np.arange(rows), np.arange(rows) % classes] += np.log(classes) + rng.uniform(2, 6, rows)
    return logits


@pytest.mark.parametrize("name", REAL)
def test_real_tables_are_read_whole_and_unchanged(tmp_path, name):
    table = real_table(name)
    read = read_file(tmp_path, table, "anchors")
    assert read.rejected == []
    np.testing.assert_array_equal(read.probabilities, table[[f"p_{c}" for c in read.classes]], strict=True)
    index = ClassIndex(read.classes)
    novel = {label: index.find(label) is None for label in set(read.texts("labels"))}
    assert [novel[label] for label in read.texts("labels")] == list(table["is_novel"])


@pytest.mark.parametrize("decimals", [2, 3, 8])
@pytest.mark.parametrize("name", ["clinc150", "banking77_tfidf"])
def test_real_tables_pass_rounded_and_fail_without_a_class(tmp_path, name, decimals):
    table = real_table(name)[::5].filter(regex="^(id$|p_)").round(decimals)
    assert read_file(tmp_path, table).rejected == []
    rejected = read_file(tmp_path, table.drop(columns=table.columns[7])).rejected
    assert len(rejected) > 0.001 * len(table)
    assert all("sum" in bad.reason for bad in rejected)


def as_bfloat16(values):
    return ((values.astype(np.float32).view(np.uint32) + 0x8000) & 0xFFFF0000).view(np.float32)


@pytest.mark.parametrize("classes", [2, 10, 300])
@pytest.mark.parametrize(
    "rounding", [lambda p: p.round(2), lambda p: p.round(3).astype(np.float32), np.float16, as_bfloat16]
)
def test_rounding_passes_unchanged(tmp_path, classes, rounding):
    values = rounding(softmax(simulated_logits(classes, 300), axis=1))
    np.testing.assert_array_equal(read_file(tmp_path, frame(values)).probabilities, values)


@pytest.mark.parametrize("transform", [np.positive, np.abs, lambda logits: log_softmax(logits, axis=1)])
def test_logits_need_declaring(tmp_path, transform):
    logits = transform(simulated_logits(5))
    undeclared = read_file(tmp_path, frame(logits))
    assert undeclared.ids == []
    assert all("data.columns.logits" in bad.reason for bad in undeclared.rejected)
    read = read_file(tmp_path, frame(logits), columns={"logits": True})
    np.testing.assert_allclose(read.probabilities, softmax(logits, axis=1), rtol=1e-12)


def test_extreme_logits(tmp_path):
    read = read_file(
        tmp_path, "id,p_a,p_b\n1,1e4,-inf\n2,-inf,-inf\n3,inf,0\n4,-900,-900\n", columns={"logits": True}
    )
    assert (read.ids, read.probabilities.tolist()) == (["1", "4"], [[1, 0], [0.5, 0.5]])


def test_a_rows_softmax_does_not_depend_on_its_batch(tmp_path):
    table = frame(simulated_logits(40, 20))
    whole = read_file(tmp_path, table, columns={"logits": True}).probabilities
    for row in range(5):
        alone = read_file(tmp_path, table[row : row + 1], columns={"logits": True}).probabilities
        np.testing.assert_array_equal(alone[0], whole[row])


def test_a_text_copy_of_float32_gives_the_same_numbers_on_request(tmp_path):
    table = frame(softmax(simulated_logits(3, 50), axis=1).astype(np.float32)).eval("energy = p_0")
    options = {"sections": {"score": {"column": "energy"}}}
    binary = read_file(tmp_path, table, **options)
    exact, rounded = (read_file(tmp_path, table.to_csv(), float32=on, **options) for on in (False, True))
    assert (binary.checked_files[0].float32, exact.checked_files[0].float32) == (True, False)
    assert (exact.probabilities != binary.probabilities).any()
    np.testing.assert_array_equal(rounded.probabilities, binary.probabilities, strict=True)
    np.testing.assert_array_equal(rounded.numbers("energy"), binary.numbers("energy"))


@pytest.mark.parametrize(
    "cell",
    [
        [0.75, 0.25],
        "[0.75 0.25]",
        "[np.float32(0.75), np.float32(2.5e-01)]",
        "{0.75,0.25}",
        "{'a': 0.25, 'b': 0.75}",
        "[('b', 0.75), ('a', 0.25)]",
        [{"label": "b", "score": 0.75}, {"label": "a", "score": 0.25}],
        json.dumps([{"score": 0.75, "label": "b"}, {"score": 0.25, "label": "a"}]),
        {"type": 1, "size": None, "indices": None, "values": [0.75, 0.25]},
        {"b": Decimal("0.75"), "a": Decimal("0.25")},
    ],
    ids=str,
)
def test_all_probabilities_in_one_cell(tmp_path, cell):
    table = pa.table({"id": ["x"], "p": [cell]})
    read = read_file(tmp_path, table, columns={"probabilities": "p", "classes": ["b", "a"]})
    assert (read.classes, read.probabilities.tolist()) == (("a", "b"), [[0.25, 0.75]])


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("id,p_a,p_b\nx,25%,75 %\n", {}),
        ('id,p_a,p_b\nx,"0,25",７.５e-1\n', {}),
        ("ID,P B,P A\nx,.75,0.25\n", {}),
        ("id,p_value,p_b,p_a\nx,3,0.75,0.25\n", {"classes": ["a", "b"]}),
        ("Unnamed: 0,b,id,a\n0,0.75,x,0.25\n", {"prefix": ""}),
        ('id, t, p_a, p_b\nx, "one, two", 0.25, 0.75\n', {}),
    ],
)
def test_numbers_and_headers_as_typed(tmp_path, text, columns):
    read = read_file(tmp_path, text, columns=columns)
    assert (read.checked_files[0].layout.keys, read.probabilities.tolist()) == (("a", "b"), [[0.25, 0.75]])


def test_class_keys(tmp_path):
    def key(*classes):
        return (
            read_file(tmp_path, ",".join(["id", *(f"p_{name}" for name in classes)]))
            .checked_files[0]
            .layout.keys
        )

    assert key("1", "10", "2") == ("1", "2", "10")
    assert key("Zoo", "card_arrival") == key("CARD  ARRIVAL", "zoo ")
    assert key("01", "1") != key("1", "2")
    assert key("refund", "Refund") == key("Refund", "refund") == ("Refund", "refund")


def test_a_very_wide_row_group_is_read_a_slab_at_a_time(tmp_path, monkeypatch):
    values, calls = softmax(simulated_logits(120, 1500), axis=1), []
    monkeypatch.setattr(slabs, "MOST_OPEN_BYTES", 2**19)
    monkeypatch.setattr("cppol.inputs.batches._BATCH_VALUES", 50_000)
    monkeypatch.setattr(parquet, "read_in_slabs", lambda *it: calls.append(it) or slabs.read_in_slabs(*it))
    read = read_file(tmp_path, frame(values))
    assert (len(calls), len(read.batches)) == (2, 5)
    assert read.ids == list(map(str, range(1500)))
    np.testing.assert_array_equal(read.probabilities, values)
