"""One simulated night in the shapes that other tools write, read with the settings that init works out."""

import datetime as dt
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from cppol.config.file import parse_config
from cppol.config.template import config_text
from cppol.errors import InputError
from cppol.inputs import read_batches
from cppol.inputs.formats import json_lines
from cppol.inputs.guess.settings import guess_settings
from cppol.inputs.night_files import list_files
from cppol.records.cells import GAP, NOVEL_LABEL
from cppol.scan.prepare import calibrate_night
from cppol.store.folders import open_folder
from cppol.store.store import Store
from tests.inputs.support import DAY, read_file

CLASSES = ["billing", "cancel", "refund"]
CODES = [0, 1, 2] * 6 + [NOVEL_LABEL] * 2
LABELS = [[*CLASSES, "crypto"][code] for code in np.where(np.array(CODES) < 0, 3, CODES)]
_rng = np.random.default_rng(0)
VALUES = np.array([_rng.dirichlet(1 + 9 * (np.arange(3) == code)) for code in CODES]).round(6)
VALUES[0] = VALUES[1]  # a mistake, or the labels would pass for predictions


def by_class(values):
    return dict(zip(CLASSES, values, strict=True))


def ranked(values):
    return sorted(by_class(values).items(), key=lambda pair: -pair[1])


def flat(row, values):
    return {"id": f"r{row}"} | {f"p_{name}": value for name, value in by_class(values).items()}


def in_column(cell):
    return lambda row, values: {"id": f"r{row}", "out": cell(values)}


def write(path, rows):
    if path.suffix == ".parquet":
        pq.write_table(pa.Table.from_pylist(rows), path)
    elif path.suffix == ".csv":
        pd.DataFrame(rows).to_csv(path, index=False)
    else:
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))


class Night:
    def __init__(self, folder, shape=flat, form="csv", labels=LABELS, values=VALUES):
        self.folder, self.pool, self.anchors = folder, folder / f"pool.{form}", folder / f"anchors.{form}"
        self.rows = [shape(row, numbers) for row, numbers in enumerate(values.tolist())]
        self.labeled = [row | {"label": label} for row, label in zip(self.rows, labels, strict=True)]
        write(self.pool, self.rows)
        write(self.anchors, self.labeled)

    def read(self, columns=None, data=None, **sections):
        folder = open_folder(str(self.folder))
        settings, self.said = guess_settings(folder, str(self.pool), str(self.anchors))
        settings["data"] |= {"anchor_sampling": "random"} | (data or {})
        settings["data"]["columns"] |= columns or {}
        config = parse_config(config_text(settings | sections | {"name": "x"}).encode(), "cppol.toml")
        store = Store.open(folder)
        prepared = calibrate_night(store, config, list_files(store, config, DAY))
        batches = [batch for shard in prepared.pool.shards() for batch in read_batches(shard, config, DAY)]
        self.rejected = [bad for batch in batches for bad in batch.rejected] + prepared.anchors.rejected
        self.ids = [row for batch in batches for row in batch.ids.to_pylist()]
        self.classes, self.values = (
            prepared.pool.versions[0].classes,
            np.hstack([it.probabilities for it in batches]).T,
        )
        anchors = prepared.anchors.rows.set_index("id")
        self.codes = anchors["label"].loc[[row for row in self.ids if row in anchors.index]].tolist()
        return self

    def is_right(self, codes=CODES):
        assert (self.classes, self.codes, self.rejected) == (tuple(CLASSES), codes, [])
        np.testing.assert_allclose(self.values, VALUES)
        return True


SHAPES = {
    "parallel lists": lambda row, values: {
        "id": row,
        "labels": [name for name, _ in ranked(values)],
        "scores": [value for _, value in ranked(values)],
    },
    "parallel lists in a record": in_column(
        lambda values: {"ids": ["7", "8", "9"], "names": CLASSES[::-1], "confidences": values[::-1]}
    ),
    "a batch of one": in_column(lambda values: [[{"score": v, "label": n} for n, v in ranked(values)]]),
    "pairs with an id": in_column(lambda values: [{"id": 5, "name": n, "p": v} for n, v in ranked(values)]),
    "a fallback in some rows": in_column(
        lambda values: [
            {"name": n, "p": v} for n, v in [("unclear", 0.4)] * (max(values) < 0.7) + ranked(values)
        ]
    ),
    "all nested": lambda row, values: {
        "meta": {"requestId": f"r{row}", "ms": 3},
        "response": {"body": json.dumps({"ok": True, "predictions": [by_class(values)]})},
    },
    "fields beside others": in_column(lambda values: {"ms": 12.5} | flat(0, values)),
    "numbers in a text": in_column(lambda values: {"encoding": "CSV", "data": ",".join(map(str, values))}),
    "a Spark vector": in_column(lambda values: {"type": 1, "values": values}),
    "a wrapped list": in_column(lambda values: {"list": [{"element": value} for value in values]}),
}


@pytest.mark.parametrize("form", ["csv", "jsonl", "parquet"])
@pytest.mark.parametrize("shape", SHAPES)
def test_nested_shapes(tmp_path, shape, form):
    assert Night(tmp_path, SHAPES[shape], form).read().is_right()


@pytest.mark.parametrize("form", ["{{{}}}|{}={}", "Map({})|{} -> {}", '{}|"{}"=>"{}"'])
def test_a_map_as_a_database_shows_it(tmp_path, form):
    whole, entry = form.split("|")
    shape = in_column(lambda values: whole.format(", ".join(entry.format(*it) for it in ranked(values))))
    assert Night(tmp_path, shape).read().is_right()


@pytest.mark.parametrize("header", ["{}_prob", "P({})", "target_{}_PREDICTION", "p.{}"])
def test_a_class_anywhere_in_a_header(tmp_path, header):
    def shape(row, values):
        return {"id": row, "predict": "x"} | {header.format(n): v for n, v in by_class(values).items()}

    assert Night(tmp_path, shape).read().is_right()


def test_a_column_that_only_begins_like_a_class(tmp_path):
    def shape(row, values):
        return {"id": row, "predict": int(np.argmax(values))} | {f"p{n}": v for n, v in enumerate(values)}

    night = Night(tmp_path, shape, labels=[code % 8 for code in CODES]).read()
    assert (night.classes, night.codes) == (("0", "1", "2"), CODES)


def test_an_unnamed_index_is_the_id_unless_it_only_counts_the_labels(tmp_path):
    night = Night(tmp_path, lambda row, values: {"": row} | by_class(values))
    assert night.read().is_right()
    pd.DataFrame({"label": LABELS[::-1]}).to_csv(night.anchors)
    with pytest.raises(InputError, match="only its row numbers"):
        night.read()


@pytest.mark.parametrize("first", ["", "id"])
def test_a_header_of_class_numbers(tmp_path, first):
    values = np.vstack([VALUES[:-1], [1e-7, 1e-7, 1]])  # written with exponents, which are no words
    labels = [code % 8 for code in CODES]
    night = Night(tmp_path, lambda row, p: {first: row} | dict(enumerate(p)), "csv", labels, values).read()
    assert (night.classes, night.codes, len(night.ids)) == (("0", "1", "2"), CODES, 20)


def test_times_past_the_year_9999_do_no_harm(tmp_path):
    night = Night(tmp_path, form="parquet")
    far = pa.array([2**62] * len(CODES), pa.timestamp("us"))
    stats = pa.StructArray.from_arrays([far, far], ["first", "last"])
    pq.write_table(pq.read_table(night.pool).append_column("stats", stats), night.pool)
    assert night.read().is_right()


def test_dotted_paths_name_any_column(tmp_path):
    def row(name, day):
        meta = {"at": dt.datetime(2026, 3, day), "tags": [{"k": name}, {"k": "x"}], "a.b": 0.5}  # noqa: DTZ001
        return {"meta": meta, "p_a": 1.0, "p_b": 0.0}

    table = pa.Table.from_pylist([row("one", 1), row("two", 2)])
    columns = {"id": "Meta.tags.0.k", "timestamp": "meta.at"}
    read = read_file(tmp_path, table, columns=columns, sections={"score": {"column": "meta.a.b"}})
    assert (read.ids, read.numbers("meta.a.b").tolist()) == (["one"], [0.5])
    with pytest.raises(InputError, match=r"no field 'meta.id'; it has 'meta.at'.*data.columns.id"):
        read_file(tmp_path, table, columns={"id": "meta.id"})


@pytest.mark.parametrize("indent", [None, 2])
def test_a_json_array_is_read_whole_or_not_at_all(tmp_path, monkeypatch, indent):
    monkeypatch.setattr(json_lines, "_BLOCK", 50)
    night = Night(tmp_path, form="json")
    night.anchors.write_text(text := json.dumps(night.labeled, indent=indent))
    assert night.read().is_right()
    for end in (-1, -20):
        night.anchors.write_text(text[:end])
        with pytest.raises(InputError, match="cut off"):
            night.read()


def test_quotes_escaped_with_a_backslash(tmp_path):
    night = Night(tmp_path, lambda row, values: {"text": 'a "b", c\\'} | flat(row, values))
    night.pool.write_text(night.pool.read_text().replace("\\", "\\\\").replace('""', '\\"'))
    write(night.anchors, [row | {"text": "x"} for row in night.labeled])
    assert night.read().is_right()
    assert "data.csv.backslash" in night.read(data={"csv": {}}).rejected[0].reason


def test_a_file_with_no_header(tmp_path):
    night = Night(tmp_path)
    header, _, rows = night.pool.read_text().partition("\n")
    night.pool.write_text(rows)
    with pytest.raises(InputError, match=r"no header row.*data\.csv\.header"):
        night.read()
    assert night.read(data={"csv": {"header": header.split(",")}}).is_right()


@pytest.mark.parametrize("cell", [float, lambda value: [value]])
def test_a_binary_models_one_number(tmp_path, cell):
    table = pa.table({"id": [1, 2], "score": [cell(0.25), cell(1)]})
    with pytest.raises(InputError, match=r"one number a row.*data\.columns\.classes"):
        read_file(tmp_path, table, columns={"probabilities": "score"})
    read = read_file(tmp_path, table, columns={"probabilities": "score", "classes": ["spam", "ham"]})
    assert (read.classes, read.probabilities.tolist()) == (("ham", "spam"), [[0.25, 0.75], [1, 0]])


@pytest.mark.parametrize(
    ("labels", "order"),
    [
        ([label if label != "cancel" else "?" for label in LABELS], [0, 1, 2]),  # only "crypto" could be it
        (LABELS, [2, 0, 1]),  # no usual order confirms the labels
    ],
)
def test_the_order_of_a_list_is_asked_for_when_in_doubt(tmp_path, labels, order):
    night = Night(tmp_path, in_column(list), labels=labels, values=VALUES[:, order])
    with pytest.raises(InputError, match=r"data\.columns\.classes"):
        night.read()
    codes = [GAP if label == "?" else code for label, code in zip(labels, CODES, strict=True)]
    assert night.read({"classes": [CLASSES[at] for at in order]}).is_right(codes)


def test_classes_numbered_from_one(tmp_path):
    night = Night(tmp_path, in_column(list), labels=[code + 1 if code >= 0 else 9 for code in CODES]).read()
    assert (night.classes, night.codes) == (("1", "2", "3"), CODES)


def test_a_fixed_order_is_refused_for_lists_that_have_their_own(tmp_path):
    with pytest.raises(InputError, match='class_names = "labels"'):
        Night(tmp_path, SHAPES["parallel lists"]).read({"class_names": None, "classes": CLASSES})


def test_two_models_in_one_file_are_not_chosen_between(tmp_path):
    night = Night(tmp_path, lambda row, p: {"id": row, "a": by_class([0.5, 0.3, 0.2]), "b": by_class(p)})
    with pytest.raises(InputError, match=r"data\.columns\.probabilities"):
        night.read()
    assert night.read({"probabilities": "b"}).is_right()


def test_a_prediction_is_not_taken_for_the_label(tmp_path):
    night = Night(tmp_path, lambda row, values: flat(row, values) | {"label": ranked(values)[0][0]})
    write(night.anchors, [row | {"bought": label} for row, label in zip(night.rows, LABELS, strict=True)])
    with pytest.raises(InputError, match=r"data\.columns\.label"):
        night.read()
    assert "perhaps 'bought'" in " ".join(night.said)
    assert night.read({"label": "bought"}).is_right()


@pytest.mark.parametrize("form", ["csv", "jsonl"])
@pytest.mark.parametrize(
    "wrap", [list, lambda names: {"choices": names}, lambda names: [{"by": 4, "tag": it} for it in names]]
)
def test_wrapped_labels(tmp_path, wrap, form):
    names = [[], ["cancel", "refund"], ["refund", "Refund"], *([label] for label in LABELS[3:])]
    night = Night(tmp_path, form=form, labels=list(map(wrap, names)))
    assert night.read().is_right([GAP, GAP, *CODES[2:]])


def test_marks_for_no_label(tmp_path):
    marks = ["null", "NULL", "NaN", "n/a", "#N/A", "<NA>", "\\N", "-", "cancel#refund", "NA", "None"]
    night = Night(tmp_path, labels=marks + LABELS[11:])
    assert night.read().is_right([GAP] * 9 + [NOVEL_LABEL] * 2 + CODES[11:])
    assert night.read(labeling={"aliases": {"n/a": "n/a"}}).codes[2:5] == [GAP, NOVEL_LABEL, GAP]


@pytest.mark.parametrize(("meaning", "code"), [("?", GAP), ("NOVEL", NOVEL_LABEL)])
def test_a_mark_that_could_be_a_class_is_asked_about(tmp_path, meaning, code):
    night = Night(tmp_path, labels=["-1.0", *LABELS[1:]])
    with pytest.raises(InputError, match=r"labeling\.aliases"):
        night.read()
    assert night.read(labeling={"aliases": {"-1": meaning}}).is_right([code, *CODES[1:]])


def test_labels_that_are_nearly_all_novel_need_confirming(tmp_path):
    night = Night(tmp_path, labels=["billing", *(f"__label__{label}" for label in LABELS[1:])])
    with pytest.raises(InputError, match=r"19 of 20 labels.*data\.vouch"):
        night.read()
    assert night.read(data={"vouch": ["most anchors are of known classes"]}).is_right(
        [0] + [NOVEL_LABEL] * 19
    )


@pytest.mark.parametrize("kept", [None, ["id", "label"]])
def test_repeated_answers_are_one_or_a_gap(tmp_path, kept):
    night = Night(tmp_path)
    again = [night.labeled[at] | {"label": label} for at, label in ((0, "Billing"), (1, "refund"), (2, ""))]
    rows = [*again, *night.labeled, night.labeled[-1] | {"label": "coins"}]
    pd.DataFrame(rows, columns=kept).to_csv(night.anchors, index=False)
    assert night.read().is_right([0, GAP, *CODES[2:]])


def test_anchors_that_share_only_their_id_are_refused(tmp_path):
    night = Night(tmp_path)
    write(night.anchors, [*night.labeled, night.labeled[5] | {"id": "r4"}])
    with pytest.raises(InputError, match="duplicate ids") as refused:
        night.read()
    assert "'r4'" in refused.value.for_terminal


def test_only_identical_pool_rows_are_dropped(tmp_path):
    night = Night(tmp_path)
    write(tmp_path / "pool2.parquet", night.rows[3:9] * 2)
    data = {"pools": "pool*", "drop_repeats": True}
    assert night.read(data=data).is_right()
    write(tmp_path / "pool2.parquet", [night.rows[3], night.rows[5] | {"id": "r4"}])
    assert night.read(data=data).ids[20:] == ["r4"]  # which the check for duplicate ids then refuses


@pytest.mark.parametrize("name", ["Total", "Summe", ""])
def test_a_row_of_totals_is_no_row(tmp_path, name):
    night = Night(tmp_path)
    totals = flat(0, VALUES.sum(axis=0)) | {"id": name}
    write(night.pool, [*night.rows, totals])
    pd.DataFrame([*night.labeled, {"id": "TOTAL:", "label": 20}])[["id", "label"]].to_csv(night.anchors)
    assert night.read().is_right()


def test_a_good_row_named_total_stays(tmp_path):
    assert read_file(tmp_path, "id,p_a,p_b\nx,1,\ntotal,1,0\n").ids == ["total"]


def test_a_little_added_to_each_of_many_classes(tmp_path):
    rows = [[1 / 2000 + 1e-5] * 2000, [0.0] + [1.02 / 1999] * 1999]
    columns = {"probabilities": "p", "classes": list(map(str, range(2000)))}
    assert read_file(
        tmp_path, pa.table({"id": [1, 2], "p": np.array(rows).tolist()}), columns=columns
    ).ids == ["1"]


@pytest.mark.parametrize("cells", ["25,75", "0.7,0.6", "3,12", "1.02,-0.02"])
def test_no_advice_about_logits_unless_they_could_be(tmp_path, cells):
    (bad,) = read_file(tmp_path, f"id,p_a,p_b\nx,{cells}\n").rejected
    assert "logit" not in bad.reason
