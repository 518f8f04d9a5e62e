import re

import numpy as np
import pandas as pd
import pytest

from cppol.config.file import parse_config
from cppol.config.template import config_text
from cppol.errors import InputError
from cppol.inputs.guess.settings import guess_settings
from cppol.store.folders import open_folder
from tests.inputs.forms import write_night
from tests.inputs.support import DAY, night, read_night
from tests.real_data import real_file

POOL = "id,p_a,p_b\n1,0.25,0.75\n2,0.9,0.1\n"
ANCHORS = "id,label\n1,b\n2,a\n"


def guess(folder, files, given=None, anchors=None):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    pool = str(folder / (given or next(iter(files))))
    settings, said = guess_settings(open_folder(str(folder)), pool, anchors and str(folder / anchors))
    assert "anchor_sampling" not in settings["data"]
    return settings["data"], " ".join(said)


@pytest.mark.parametrize("seed", range(25))
def test_the_guess_reads_a_night_in_any_form(tmp_path, seed):
    rng = np.random.default_rng(seed)
    anchors, pool = night(rng, anchors=90)
    anchors["label"] = anchors.filter(regex="^p_").idxmax(axis=1).str[2:]
    write_night(tmp_path / "data", DAY, anchors, pool, rng)
    given = next(
        path
        for path in sorted(tmp_path.rglob("*.*"))
        if "pools" in str(path) and path.stem.startswith(("pools", "part-0"))
    )
    monitor = tmp_path / "monitor"
    settings, said = guess_settings(open_folder(str(monitor)), str(given), None)
    if suggested := re.search("the labels suggest (.*?)\\.", " ".join(said)):  # a list in no usual order
        settings["data"]["columns"]["classes"] = re.findall("'(.*?)'", suggested[1])
    text = config_text({"name": "x", "data": settings["data"] | {"anchor_sampling": "random"}})
    config = parse_config(text.encode(), "cppol.toml")
    assert [name.lower() for name in config.data.show] == ["text"]
    for role, frame in (("anchors", anchors), ("pool", pool)):
        read = read_night(monitor, config, role, float32=True)
        assert read.ids == list(frame["id"])
        columns = [f"p_{name.lower()}" for name in read.classes]
        np.testing.assert_array_equal(read.probabilities, frame.rename(columns=str.lower)[columns])


@pytest.mark.parametrize(
    ("path", "pattern"),
    [
        ("pools/2026-03-01/pool.csv", "pools/{date}/*"),
        ("2026-03-01/pool.csv", "{date}/pool.csv"),
        ("log/dt=2026-03-01/hour=07/part-0003.csv", "log/dt={date}/hour=*/*"),
        ("log/year=2026/month=3/day=1/a.csv", "log/year={date:%Y/month=%-m/day=%-d}/*"),
        ("run-2025-12-01/scores_20260301.csv", "run-2025-12-01/scores_{date:%Y%m%d}.csv"),
        ("2026-03-01T07.csv", "{date}*.csv"),
        ("out/part-0.csv", "out/*"),
        ("job-20269999.csv", "job-20269999.csv"),
    ],
)
def test_a_path_becomes_a_pattern(tmp_path, path, pattern):
    assert guess(tmp_path, {path: POOL})[0]["pools"] == pattern


def test_two_plain_files_make_a_single_night(tmp_path):
    files = {"pool.csv": POOL, "anchors.tsv": ANCHORS.replace(",", "\t")}
    for given in files:
        data, said = guess(tmp_path, files, given)
        assert (data["pools"], data["anchors"]) == tuple(files)
        assert "single night" in said
        assert "from that day's pool" in said


def test_files_in_one_dated_folder_stay_apart(tmp_path):
    data, _ = guess(
        tmp_path, {"2026-03-01/a.csv": POOL, "2026-03-01/b.csv": ANCHORS}, anchors="2026-03-01/b.csv"
    )
    assert (data["pools"], data["anchors"]) == ("{date}/a.csv", "{date}/b.csv")


def test_a_partner_of_another_day_is_found_and_notes_are_left_out(tmp_path):
    files = {
        "pools/2026-03-02/a.csv": POOL,
        "pools/2026-03-02/notes.txt": "hi",
        "anchors/2026-03-01/b.csv": ANCHORS,
    }
    data, _ = guess(tmp_path, files, "pools/2026-03-02/a.csv")
    assert (data["pools"], data["anchors"]) == ("pools/{date}/*.csv", "anchors/{date}/*")


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("id,logit_a,logit_b,emb_0,emb_1,emb_2\n1,2.5,-1,-3,1,2\n", {"prefix": "logit_", "logits": True}),
        (
            "id,cat,dog,confidence,ms\n1,0.3,0.7,0.7,12\n2,0.9,0.1,0.9,8\n",
            {"prefix": "", "classes": ["cat", "dog"]},
        ),
        ("id,p_a,p_b,p_value\n1,0.3,0.7,0.2\n", {"prefix": "p_", "classes": ["a", "b"]}),
        ("id,p_card_lost,p_card_found\n1,0.3,0.7\n", {"prefix": "p_"}),
        ("id,y_true,prob_class_0,prob_class_1\n1,0,0.3,0.7\n", {"label": "y_true", "prefix": "prob_class_"}),
        ("user_id,event_id,p0,p1\n1,1,1,0\n1,2,0,1\n", {"id": "event_id", "prefix": "p"}),
        ("id,model_version,p_a,p_b\n1,v1,1,0\n", {"model": "model_version", "prefix": "p_"}),
        ("id,response_time,p_a,p_b\n1,300,1,0\n", {"prefix": "p_"}),
        (
            '{"id": 1, "out": [0.2, 0.8], "classes": ["y", "x"]}',
            {"probabilities": "out", "class_names": "classes"},
        ),
        ('{"id": 1, "probs": [0.2, 0.8]}', {"probabilities": "probs"}),
    ],
)
def test_columns(tmp_path, text, columns):
    assert guess(tmp_path, {"rows.txt": text})[0]["columns"] == {"id": "id"} | columns


def test_what_cannot_be_guessed_is_said(tmp_path):
    with pytest.raises(InputError, match="no file"):
        guess(tmp_path, {}, "a.csv")
    data, said = guess(tmp_path, {"a.csv": "id,x\n1,3\n"})
    assert (data["columns"]["probabilities"], "No column looks like probabilities" in said) == ("", True)


@pytest.mark.parametrize(
    ("name", "cells", "is_id"),
    [
        ("identifier", ["r7", "r2", "r5"], True),
        ("Ticket No", [101, 102, 107], True),
        ("latency", [31, 12, 45], False),
        ("user_id", ["u1", "u1", "u2"], False),
        ("text", ["hello", "order 7", "refund"], False),
        ("seen", ["2026-03-01T10:00", "2026-03-01T10:01", "2026-03-01T10:02"], False),
    ],
)
def test_an_id_is_found_by_its_values(tmp_path, name, cells, is_id):
    text = pd.DataFrame({name: cells, "p_a": [0.1, 0.2, 0.3], "p_b": [0.9, 0.8, 0.7]}).to_csv(index=False)
    assert guess(tmp_path, {"a.csv": text})[0]["columns"]["id"] == (name if is_id else "")


def test_a_real_labeled_table_is_taken_for_anchors(tmp_path):
    path = real_file("banking77.parquet")
    settings, said = guess_settings(open_folder(str(tmp_path)), str(path), None)
    assert settings["data"] == {
        "anchors": str(path),
        "columns": {"id": "id", "label": "label", "prefix": "p_"},
    }
    assert f"{pd.read_parquet(path).filter(regex='^p_').shape[1]} classes" in " ".join(said)
