"""Every form of a night reads as the clean one."""

import numpy as np
import pytest

from cppol.inputs import look_up, split
from cppol.names import ClassIndex
from tests.inputs.forms import FORMATS, LAYOUTS, SHAPES, write_night
from tests.inputs.support import DAY, config_of, night, read_night

CLASS_LISTS = [
    ("cancel", "Refund", "NA"),
    ("1", "10", "2"),
    ("01", "1"),
    ("Refund", "refund", "None", "a.b c"),
]


def assert_reads_back(folder, rng, classes, **form):
    anchors, pool = night(rng, classes)
    config = config_of(write_night(folder, DAY, anchors, pool, rng, **form)["data"] | {"show": ["text"]})
    for role, frame in (("anchors", anchors), ("pool", pool)):
        read = read_night(folder, config, role, float32=True)
        assert read.rejected == []
        assert read.ids == list(frame["id"])
        assert len({(checked.classes, checked.layout.keys) for checked in read.checked_files}) == 1
        assert sorted(read.classes) == sorted(classes)
        np.testing.assert_array_equal(
            read.probabilities, frame[[f"p_{c}" for c in read.classes]], strict=True
        )
        for batch in read.batches:
            assert batch.probabilities.flags.c_contiguous
            np.testing.assert_array_equal(batch.top, batch.probabilities.max(axis=0))
        if role == "anchors":
            index = ClassIndex(read.classes)
            meant = [(index.find(label), index.is_gap(label)) for label in read.texts("labels")]
            wanted = [(read.classes.index(it) if it in classes else None, not it) for it in frame["label"]]
            assert meant == wanted
    shards = [shard for checked in read.checked_files for shard in split(checked, 25)]
    some = pool[::7]
    shown = look_up(shards, config, DAY, [*some["id"], "absent"], ["text"])
    assert shown == {row.id: {"text": row.text} for row in some.itertuples()}


@pytest.mark.parametrize("seed", range(60))
def test_random_forms(tmp_path, seed):
    assert_reads_back(tmp_path, np.random.default_rng(seed), CLASS_LISTS[seed % len(CLASS_LISTS)])


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("form", [*FORMATS, "xlsx"])
def test_each_format_and_shape(tmp_path, form, shape):
    assert_reads_back(tmp_path, np.random.default_rng(0), CLASS_LISTS[0], form=form, shape=shape)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout(tmp_path, layout):
    assert_reads_back(tmp_path, np.random.default_rng(1), CLASS_LISTS[0], layout=layout)
