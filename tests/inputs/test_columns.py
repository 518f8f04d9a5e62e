"""Ids, labels, models, segments, metrics and embeddings."""

import io
import pickle
import uuid

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from cppol.errors import InputError
from cppol.inputs import split, survey
from tests.inputs.support import DAY, config_of, read_file, read_night

METRIC = {"estimates": {"metrics": {"cost": {"column": "cost", "predicted": "guess", "bounds": [0, 2000]}}}}


def table(**columns):
    rows = len(next(iter(columns.values())))
    return pa.table({"id": np.arange(rows), "p_a": [0.5] * rows, "p_b": [0.5] * rows} | columns)


@pytest.mark.parametrize(
    ("content", "ids"),
    [
        ("id,p_a,p_b\n7,1,0\n007,1,0\n7.0,1,0\nNA,1,0\n1e3,1,0\n", ["7", "007", "7.0", "NA", "1e3"]),
        ("id,p_a,p_b\n7.0,1,0\n8.0,1,0\n", ["7", "8"]),
        ('{"id": 9007199254740993, "p_a": 1, "p_b": 0}', ["9007199254740993"]),
        ('{"id": 99999999999999999999999, "p_a": 1, "p_b": 0}', ["9" * 23]),
        ('{"id": "2026-03-01", "p_a": 1, "p_b": 0}', ["2026-03-01"]),
        (table(id=[7.0, np.nan, 1e15]), ["7", "1000000000000000"]),
        (table(id=pa.array(["b", None, "a"]).dictionary_encode()), ["b", "a"]),
        (table(id=pa.array([" a"], pa.large_string())), ["a"]),
        (table(id=pa.array([uuid.UUID(int=1).bytes], pa.uuid())), [str(uuid.UUID(int=1))]),
    ],
)
def test_ids_are_text(tmp_path, content, ids):
    read = read_file(tmp_path, content)
    assert read.ids == ids
    assert read.batches[0].ids.type == pa.string()


@pytest.mark.parametrize(
    ("content", "labels"),
    [
        ("id,label\n1,NA\n2,None\n3,\n4, 01\n", ["NA", "None", "", "01"]),
        (table(label=[3.0, np.nan, None]), ["3", "", ""]),
        (table(label=[None, None]), ["", ""]),
        (table(label=[True, False]), ["True", "False"]),
        (
            '{"id": 1, "label": 3}\n{"id": 2}\n{"id": 3, "label": "3"}\n{"id": 4, "label": NaN}\n',
            ["3", "", "3", ""],
        ),
    ],
)
def test_labels_are_text(tmp_path, content, labels):
    assert read_file(tmp_path, content, "anchors").texts("labels") == labels


def test_anchors_of_id_and_label_need_only_their_outcomes(tmp_path):
    sections = METRIC | {"score": {"column": "energy"}}
    read = read_file(tmp_path, "id;label;cost\n1;a;1,5\n2;b;\n3;b;n/a\n", "anchors", sections=sections)
    assert (read.classes, read.batches[0].probabilities) == ((), None)
    np.testing.assert_array_equal(read.numbers("cost"), [1.5, np.nan, np.nan])
    assert "decimal commas" in read.notes
    assert "from the pool" in read.notes


@pytest.mark.parametrize("cell", ["2001", "-1", "lots", '"1,234"'])
def test_a_bad_outcome_refuses_the_file(tmp_path, cell):
    with pytest.raises(InputError, match=r"rows\.csv: 'cost' is .* in row 3.*cost\.bounds"):
        read_file(tmp_path, f"id,label,cost\n1,a,0.5\n2,b,{cell}\n", "anchors", sections=METRIC)


def test_every_field_loses_the_same_bad_rows(tmp_path):
    content = table(
        energy=[1.0, np.inf, 3.0, 4.0, 5.0],
        guess=[1, 2, None, 4, 5],
        vector=[[1.0, 2], [1, 2], [1, 2], [1], [3, 4]],
        region=[3.0, 1, 1, 1, None],
    )
    sections = {"score": {"column": "Energy", "embedding": "vector"}}
    read = read_file(
        tmp_path, content, sections=sections | {"estimates": METRIC["estimates"] | {"segment": "region"}}
    )
    assert [bad.reason.split()[0] for bad in read.rejected] == ["'Energy'", "'guess'", "'vector'"]
    assert (read.ids, read.texts("segments")) == (["0", "4"], ["3", ""])
    assert read.numbers("Energy").tolist() == read.numbers("guess").tolist() == [1, 5]
    assert read.batches[0].embeddings.tolist() == [[1, 2], [3, 4]]


def test_each_row_has_the_version_that_it_names(tmp_path):
    read = read_file(tmp_path, "id,model,p_a,p_b\n1,v2,1,0\n2,v1,9,\n3,,1,0\n4,v2 ,0,1\n")
    assert (read.ids, [bad.id for bad in read.rejected]) == (["1", "3", "4"], ["2"])
    assert read.batches[0].names(slice(None)).tolist() == ["v2", "", "v2"]
    assert survey(read.checked_files[0], config_of(), DAY).models == {"v2", "v1", ""}


def test_a_hive_folder_gives_a_column(tmp_path):
    folder = tmp_path / "pools" / str(DAY) / "model=v%3A2" / "region=eu"
    folder.mkdir(parents=True)
    (folder / "000000_0").write_text("id,p_a,p_b\n1,1,0\n")
    config = config_of(estimates={"segment": "region"})
    read = read_night(tmp_path, config)
    assert read.texts("segments") == ["eu"]
    assert survey(read.checked_files[0], config, DAY).models == {"v:2"}


def test_shards_cover_the_row_groups_and_pickle(tmp_path):
    (checked,) = read_file(tmp_path, table(id=np.arange(4500))).checked_files
    shards = split(checked, 1500)
    assert [shard.rows for shard in shards] == [2000, 2000, 500]
    assert pickle.loads(pickle.dumps(shards)) == shards
    assert survey(checked, config_of(), DAY).models == {""}


@pytest.mark.parametrize("content", ["id,p_a,p_b\n\n", table(id=pa.array([], pa.string()))])
def test_a_file_with_no_rows_says_so(tmp_path, content):
    read = read_file(tmp_path, content)
    assert (read.checked_files[0].rows, read.batches) == (0, [])


TWO_MODELS = "id,model,p_a,p_b,p_c\n1,old,0.25,0.75,\n2,new,0.25,0.25,0.5\n3,broken,0.25,0.25,\n"


@pytest.mark.parametrize("in_a_map", [False, True])
def test_models_with_different_classes_in_one_file(tmp_path, in_a_map):
    content, columns = TWO_MODELS, {}
    if in_a_map:
        rows = pd.read_csv(io.StringIO(content), index_col=["id", "model"]).rename(
            columns=lambda name: name[2:]
        )
        content = rows.apply(lambda row: row.dropna().to_json(), axis=1).rename("p").to_csv()
        columns = {"probabilities": "p"}
    read = read_file(tmp_path, content, columns=columns)
    found = [(batch.ids.to_pylist(), batch.classes, batch.probabilities.T.tolist()) for batch in read.batches]
    assert found == [(["1"], ("a", "b"), [[0.25, 0.75]]), (["2"], ("a", "b", "c"), [[0.25, 0.25, 0.5]])]
    assert [bad.id for bad in read.rejected] == ["3"]
