"""Simulated logs of language models, bots and model servers, read with the settings that init works out."""

import bz2
import json
import re
import uuid
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from cppol.cell_text import without_cells
from cppol.errors import InputError
from cppol.inputs import Shard, look_up
from cppol.records.cells import GAP, NOVEL_LABEL
from tests.inputs.support import DAY, config_of, read_file, read_night
from tests.inputs.test_shapes import (
    CLASSES,
    CODES,
    LABELS,
    VALUES,
    Night,
    by_class,
    flat,
    in_column,
    ranked,
    write,
)
from tests.monitors import Site, day, traffic

FORMS = pytest.mark.parametrize("form", ["csv", "jsonl", "parquet"])
LISTED = {"classes": CLASSES}
TOPS = VALUES.argmax(axis=1).tolist()


def tensor(name, data):
    return {"name": name, "shape": [1, len(data)], "data": data}


WRAPPED = {
    "a code fence": lambda p: f"Here it is:\n```json\n{json.dumps({'scores': by_class(p), 'ok': 1})}\n```",
    "a bare fence": lambda p: f"```{json.dumps(by_class(p))}```",
    "encoded twice": lambda p: json.dumps(json.dumps({"body": json.dumps(by_class(p)), "status": 200})),
    "two tensors": lambda p: [tensor("top", [float(np.argmax(p))]), tensor("all", p)],
    "three tensors": lambda p: [tensor("hidden", [2.5, -1.0, 7.0]), tensor("all", p), tensor("ms", [3.0])],
}


@FORMS
@pytest.mark.parametrize("shape", WRAPPED)
def test_wrapped_outputs(tmp_path, shape, form):
    assert Night(tmp_path, in_column(WRAPPED[shape]), form).read().is_right()


@pytest.mark.parametrize("cell", [lambda p: [tensor("p", p)], lambda p: {"dims": [1, 2], "values": p}])
def test_a_tensors_shape_names_no_class(tmp_path, cell):
    values = np.array([[0.9, 0.1], [0.2, 0.8]] * 10)
    night = Night(tmp_path, in_column(cell), "jsonl", [0, 1] * 10, values).read()
    assert (night.classes, night.codes) == (("0", "1"), [0, 1] * 10)


def tokens(values):
    """The top class is spelled three ways, and a token that is no class stands among them."""
    (top, most), (second, less), _ = ranked(values)
    found = [
        (top, 0.7 * most),
        (top.title(), 0.2 * most),
        (f" {top}", 0.1 * most),
        (second, less),
        ("The", 1e-9),
    ]
    return [(token, float(np.log(share))) for token, share in found]


@pytest.mark.parametrize(
    ("form", "cell"),
    [
        *(
            (form, lambda p: [{"token": t, "logprob": v, "bytes": [7]} for t, v in tokens(p)])
            for form in ("jsonl", "parquet")
        ),
        *((form, lambda p: dict(tokens(p))) for form in ("csv", "jsonl")),
    ],
)
def test_tokens_of_one_class_add_up(tmp_path, form, cell):
    shape = in_column(lambda p: {"choices": [{"logprobs": {"content": [{"top_logprobs": cell(p)}]}}]})
    night = Night(tmp_path, shape, form).read(LISTED)
    assert (night.codes, night.rejected) == (CODES, [])
    np.testing.assert_allclose(night.values, np.where(VALUES.min(axis=1, keepdims=True) < VALUES, VALUES, 0))


def test_a_yes_or_no_model_that_spells_each_answer_twice(tmp_path):
    def cell(p):
        return {
            "yes": np.log(p[0] / 2),
            "Yes": np.log(p[0] / 2),
            "no": np.log(p[1] / 2),
            "No": np.log(p[1] / 2),
        }

    values = np.array([[0.9, 0.1], [0.2, 0.8]] * 10)
    night = Night(tmp_path, in_column(cell), "jsonl", ["yes", "no"] * 10, values)
    np.testing.assert_allclose(night.read({"classes": ["yes", "no"]}).values, values[:, ::-1])


def test_entries_are_cut_before_they_add_up(tmp_path):
    cell = json.dumps([["a", 0.4], ["b", 0.3], ["A", 0.2]])
    columns = {"top_k": True, "probabilities": "p", "classes": ["a", "b"]}
    read = read_file(tmp_path, pa.table({"id": [1], "p": [cell]}), columns=columns, logged=2)
    assert read.probabilities.tolist() == [[0.4, 0.3]]


def test_a_full_map_that_names_a_class_twice_is_a_bad_row(tmp_path):
    cells = ['[["a", 1.5], ["b", -1]]', '[["a", 1.5], ["b", -1], [" a", -9]]']
    read = read_file(
        tmp_path, pa.table({"id": [1, 2], "p": cells}), columns={"probabilities": "p", "logits": True}
    )
    assert (read.ids, "twice" in read.rejected[0].reason) == (["1"], True)


ANSWERS = "id,intent,score\n1,**Refund.**,0.9\n2,money back,0.8\n"
ANSWERS += "3,,\n4,,0\n5,Fallback,\n6,card 4111,0.7\n7,cancel,\n"
TOP_ONE = {"predicted": "intent", "confidence": "score", "classes": ["cancel", "refund"]}
ALIASES = {"labeling": {"aliases": {"money back": "refund", "refund": "cancel"}}}


def test_an_abstention_names_the_setting_that_takes_it(tmp_path):
    read = read_file(tmp_path, ANSWERS, columns=TOP_ONE, sections=ALIASES)
    assert (read.ids, read.probabilities.tolist()) == (["1", "2"], [[0, 0.9], [0, 0.8]])
    assert all("data.columns.catch_all" in bad.reason and "''" not in bad.reason for bad in read.rejected)
    assert not any("4111" in without_cells(bad.reason) for bad in read.rejected)

    totalled = ANSWERS + "Total,,2.4\n"
    read = read_file(tmp_path, totalled, columns=TOP_ONE | {"catch_all": ["other"]}, sections=ALIASES)
    assert (read.classes, [bad.id for bad in read.rejected]) == (("cancel", "other", "refund"), ["7"])
    assert read.probabilities[:, 1].tolist() == [0, 0, 1, 1, 1, 0.7]


def test_an_empty_ranking_abstains_and_a_damaged_one_does_not(tmp_path):
    cells = ['{"a": 0.6, "b": 0.3}', '[{"name": "fallback"}]', None, '{"Sorry": 0.5, "b": 0.2}', '{"a": 0.']
    columns = {"top_k": True, "probabilities": "p", "classes": ["a", "b", "c"], "catch_all": ["none"]}
    read = read_file(tmp_path, pa.table({"id": range(5), "p": cells}), columns=columns)
    assert (read.probabilities[:, 3].tolist(), [bad.id for bad in read.rejected]) == ([0, 1, 1, 0.5], ["4"])


@pytest.mark.parametrize(
    ("classes", "typed"), [(["a", "other"], "fallback"), (["a", "leftovers"], "leftover")]
)
def test_a_mistyped_catch_all_is_not_added_to_the_classes(classes, typed):
    columns = {"predicted": "x", "classes": classes, "catch_all": [typed]}
    assert config_of({"columns": columns}).data.columns.all_classes == classes


def test_abstentions_are_novel_rows_of_a_night(tmp_path):
    site = Site(
        tmp_path, data={"columns": TOP_ONE | {"catch_all": ["other"]}}, labeling={"monthly_budget": 0}
    )
    rng = np.random.default_rng(0)
    for write_rows, novel in ((site.write_anchors, 0), (site.write_pool, 0.3)):
        rows = traffic(rng, 300, novel, classes=["cancel", "refund"], prefix=str(novel))
        known = rows["label"] != "crypto"
        write_rows(
            1, rows.assign(intent=rows["label"].where(known), score=pd.Series(rng.random(300)).where(known))
        )
    record = site.run(1)
    assert (record["rows"]["pool"], record["conformal"]["novel"]) == (300, (~known).sum())


@pytest.mark.parametrize(
    "cell",
    [
        lambda name, p: {
            "intent": {"name": f"projects/x/intents/{len(name)}", "displayName": name},
            "confidence": p,
        },
        lambda name, p: {"route": f"Label: {name}", "confidence": p, "lang": "en"},
    ],
)
def test_the_predicted_class_is_found_by_its_values(tmp_path, cell):
    night = Night(tmp_path, in_column(lambda values: cell(*ranked(values)[0])), "jsonl").read(LISTED)
    assert (night.values.argmax(axis=1).tolist(), night.rejected) == (TOPS, [])
    assert "name 'billing', 'cancel', 'refund'." in " ".join(night.said)


def completion(content, **more):
    choice = {"index": 0, "message": {"role": "assistant", "content": content}, "finish_reason": "stop"}
    return {"model": "m1", "choices": [choice | more], "usage": {"prompt_tokens": 31, "total_tokens": 33}}


def token(entries):
    best = [{"token": name, "logprob": value, "bytes": [1]} for name, value in entries]
    return best[0] | {"top_logprobs": best}


def interpretations(values):
    scored = [{"intent": {"name": name}, "nluConfidence": {"score": it}} for name, it in ranked(values)[:2]]
    return {"interpretations": [*scored, {"intent": {"name": "FallbackIntent"}}]}


LOGS = {
    "one token": lambda p: completion(ranked(p)[0][0], logprobs={"content": [token(tokens(p))]}),
    "two tokens": lambda p: completion("x", logprobs={"content": [token(tokens(p)), token([(".", -0.1)])]}),
    "fenced": lambda p: completion(
        f'```json\n{{"intent": "{ranked(p)[0][0]}", "confidence": {max(p)}}}\n```'
    ),
    "a bare answer": lambda p: completion(f"**{ranked(p)[0][0].title()}**."),
    "a bot's ranking": interpretations,
}


@pytest.mark.parametrize("form", ["jsonl", "parquet"])
@pytest.mark.parametrize("log", LOGS)
def test_whole_responses(tmp_path, log, form):
    night = Night(tmp_path, lambda row, values: {"id": row} | LOGS[log](values), form).read(LISTED)
    assert (night.values.argmax(axis=1).tolist(), night.codes, night.rejected) == (TOPS, CODES, [])
    np.testing.assert_allclose(night.values.max(axis=1), 1 if log == "a bare answer" else VALUES.max(axis=1))


BATCHES = {
    "maps": lambda rows: json.dumps({"predictions": list(map(by_class, rows))}),
    "lists": lambda rows: rows,
    "pairs": lambda rows: [[{"label": name, "score": value} for name, value in ranked(row)] for row in rows],
    "records": lambda rows: {"ms": 3, "items": [{"classes": CLASSES, "scores": row} for row in rows]},
    "a flat tensor": lambda rows: [value for row in rows for value in row],
}


@FORMS
@pytest.mark.parametrize("shape", BATCHES)
def test_each_input_of_a_request_is_a_row(tmp_path, shape, form):
    night, cuts = Night(tmp_path, form=form), [*range(15), 17, 20]
    parts = [slice(*ends) for ends in pairwise(cuts)]
    rows = [{"id": f"r{at.start}", "out": BATCHES[shape](VALUES[at].tolist())} for at in parts]
    write(night.pool, rows)
    write(night.anchors, [row | {"label": LABELS[at]} for row, at in zip(rows, parts, strict=True)])
    if shape == "a flat tensor":
        assert "data.columns.batched" in night.read(LISTED).rejected[0].reason
    assert night.read(LISTED | {"batched": True} if shape == "a flat tensor" else {}).is_right()
    assert night.ids[13:18] == ["r13", "r14#1", "r14#2", "r14#3", "r17#1"]


def test_a_request_shares_what_is_not_a_list_but_its_label(tmp_path):
    rows = [{"id": "a", "top": ["x", "y"], "p": [0.9, 0.8], "text": ["one", "two"], "app": "c", "label": "x"}]
    columns = {"predicted": "top", "confidence": "p", "classes": ["x", "y"], "catch_all": ["other"]}
    table = pa.Table.from_pylist(rows)
    assert "data.columns.batched" in read_file(tmp_path, table, columns=columns).rejected[0].reason
    read = read_file(tmp_path, table, "anchors", columns=columns | {"batched": True})
    assert (read.probabilities.tolist(), read.texts("labels")) == ([[0, 0.9, 0], [0, 0, 0.8]], ["?", "?"])
    config = config_of({"columns": columns | {"batched": True}})
    found = look_up([Shard(read.checked_files[0], None)], config, DAY, ["a#2"], ["text", "app"])
    assert found == {"a#2": {"text": "two", "app": "c"}}


@pytest.mark.parametrize("codec", ["gzip", "zstd", "bz2", "lz4"])
@pytest.mark.parametrize(("form", "between"), [("csv", "\n"), ("jsonl", "\n"), ("jsonl", ""), ("jsonl", " ")])
def test_packed_text_and_records_end_to_end(tmp_path, codec, form, between):
    night = Night(tmp_path, form=form)
    text = night.pool.read_bytes().replace(b"\n", between.encode())
    halves = (text[:500], text[500:])
    packed = b"".join(bz2.compress(it) if codec == "bz2" else pa.compress(it, codec, True) for it in halves)
    night.pool.write_bytes(packed)
    assert night.read().is_right()
    night.pool.write_bytes(packed[:-30])
    with pytest.raises(InputError, match="cut off"):
        night.read()


def test_bzip2_at_its_fastest_level(tmp_path):
    night = Night(tmp_path, form="csv")
    night.pool.write_bytes(bz2.compress(night.pool.read_bytes(), 1))
    assert night.read().is_right()


@pytest.mark.parametrize("delimiter", [",", "|", "\t"])
def test_a_backslash_before_a_delimiter_or_a_line_end(tmp_path, delimiter):
    texts = [f"hello{delimiter} you", "two\nlines", f'5" nail{delimiter} C:\\', "plain"] * 5
    escaped = [re.sub(f"[\\\\\n{delimiter}]", r"\\\g<0>", text) for text in texts]
    rows = [[f"r{row}", escaped[row], "\\N", *map(str, VALUES[row])] for row in range(20)]
    night = Night(tmp_path)
    header = ["id", "text", "note", *(f"p_{name}" for name in CLASSES)]
    night.pool.write_text("".join(delimiter.join(row) + "\n" for row in [header, *rows]))
    assert night.read().is_right()
    config = config_of({"pools": "pool.csv", "csv": {"backslash": True}})
    batches = read_night(tmp_path, config, show=["text", "note"]).batches
    assert (batches[0].shown["text"].to_pylist(), set(batches[0].shown["note"].to_pylist())) == (
        texts,
        {"\\N"},
    )


@pytest.mark.parametrize("kind", [pa.binary(16), pa.binary(), pa.uuid()])
def test_a_uuid_is_spelled_one_way(tmp_path, kind):
    ids = [uuid.uuid5(uuid.NAMESPACE_URL, str(row)) for row in range(20)]
    night = Night(tmp_path, form="parquet")
    table = (
        pq.read_table(night.pool)
        .drop_columns("id")
        .append_column("id", pa.array([it.bytes for it in ids], kind))
    )
    pq.write_table(table.append_column("tenant", pa.array([ids[0].bytes] * 20, kind)), night.pool)
    write(night.anchors, [{"id": str(name), "label": label} for name, label in zip(ids, LABELS, strict=True)])
    assert night.read(data={"where": {"tenant": str(ids[0]).upper()}}).is_right()
    assert night.ids == list(map(str, ids))


def test_sixteen_bytes_of_text_stay_text(tmp_path):
    table = pa.table({"id": pa.array([b"order-0000000001"], pa.binary(16)), "p_a": [1.0], "p_b": [0.0]})
    assert read_file(tmp_path, table).ids == ["order-0000000001"]


def test_a_labeling_models_marks_and_decorations(tmp_path):
    marks = ["NOT_PARSABLE", "[unparseable]", "no_answer", "RateLimitError: 429", "I'm sorry, I cannot help."]
    marks += ["Label: N/A", "not: refund", "Label: cancel.", "**crypto**"]
    assert (
        Night(tmp_path, labels=marks + LABELS[9:]).read().is_right([GAP] * 7 + [1, NOVEL_LABEL] + CODES[9:])
    )
    with pytest.raises(InputError, match=r'add "error" = "\?"'):
        Night(tmp_path, labels=["ERROR", *LABELS[1:]]).read()


@FORMS
def test_a_file_with_no_id_needs_none(tmp_path, form):
    night = Night(tmp_path, lambda row, p: {key: it for key, it in flat(row, p).items() if key != "id"}, form)
    np.testing.assert_allclose(night.read().values, VALUES)
    assert (len(set(night.ids)), night.rejected) == (20, [])
    write(night.anchors, [{"label": label} for label in LABELS])
    with pytest.raises(InputError, match=r"no id to find them by.*data\.columns\.id"):
        night.read()


def test_rows_with_no_id_are_labeled_and_show_a_second_delivery(tmp_path):
    site, rng = Site(tmp_path, data={"columns": {"id": ""}, "show": ["text"]}), np.random.default_rng(0)
    pool = traffic(rng, 400).drop(columns="id")
    for number in (1, 2):
        site.write_pool(number, pool[:200], "a")
        site.write_pool(number, pool[200:], "b")
    site.run(1)
    sheet = pd.read_csv(tmp_path / site.requests()[0]["sheet"])
    site.hand_in(sheet.assign(label=sheet["text"].map(pool.set_index("text")["label"]).radd("Label: ")))
    assert site.run(1)["verdict"] == "ok"
    assert str(day(1)) in site.try_run(2).err
