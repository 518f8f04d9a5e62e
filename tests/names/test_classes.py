import pickle

import pytest

from cppol.names import AmbiguousLabel, ClassIndex, canonical


@pytest.mark.parametrize(
    ("classes", "label", "meant"),
    [
        (["1", "10", "2"], "10", "10"),
        (["3", "4"], "3.0", "3"),
        (["3.0", "4.0"], "3", "3.0"),
        (["3", "4"], "3,0", "3"),
        (["1", "2"], "1,000", None),
        (["Refund", "x"], "refund\u00a0", "Refund"),
        (["Refund", "refund"], "refund ", "refund"),
        (["Refund", "refund"], "Refund", "Refund"),
        (["01", "1"], "01", "01"),
        (["01", "1"], "1.0", "1"),
        (["01", "02"], "1", "01"),
        (["00", "10"], "0", "00"),
        (["true", "false"], "TRUE", "true"),
        (["1.10", "1.2"], "1.1", "1.10"),
        (["1.1", "1.2"], "1.10", None),
        (["-1", "2"], "1", None),
        (["café", "x"], "CAFE\u0301", "café"),
        (["card_arrival", "x"], "Card arrival", "card_arrival"),
        (["=sum", "x"], "'=sum", "=sum"),
        (["NA", "None"], "NA", "NA"),
        (["a", "b"], "NA", None),
        (["reverted?", "x"], "reverted", None),
    ],
)
def test_a_label_finds_its_class(classes, label, meant):
    index = ClassIndex(classes)
    assert index.find(label) == (classes.index(meant) if meant else None)
    assert not index.is_gap(label)


@pytest.mark.parametrize(("classes", "label"), [(["Refund", "refund"], "REFUND"), (["01", "001"], "1")])
def test_an_ambiguous_label_names_both_classes(classes, label):
    with pytest.raises(AmbiguousLabel) as caught:
        ClassIndex(classes).find(label)
    assert all(repr(name) in str(pickle.loads(pickle.dumps(caught.value))) for name in classes)


def test_gaps_unless_the_model_has_such_a_class():
    index = ClassIndex(["skip", "a"])
    assert [index.is_gap(label) for label in ("", " \u200b", "?", "Unsure", "Skip")] == [True] * 4 + [False]


def test_an_alias_applies_once_as_written_and_renames_no_prediction():
    index = ClassIndex(["0", "1", "2"], {"1": "0", "2": "1", "3": "2"})
    assert [index.find(label) for label in ("1", "2", "3", "2.0", "Label: 2", "4")] == [0, 1, 2, 1, 1, None]
    assert [index.find_own(name) for name in ("0", "1", "**2**", "3")] == [0, 1, 2, 2]
    twins = ClassIndex(["Refund", "refund"], {"REFUND": "Refund"})
    assert [twins.find(label) for label in ("REFUND", "refund")] == [0, 1]


@pytest.mark.parametrize(
    "form",
    [
        *("Label: {}", "{}.", "**{}**", '"{}"', "`{}`", "**Intent:** {}", "- {}", "[{}]", "“{}”", "{}!"),
        *("The category is '{}'.", "<label>{}</label>", "```text\n{}\n```", "Final answer: **{}**."),
        *("{}\n\nExplanation: they paid twice.", "<think>cancel?</think>\n{}", "{}</s>", '{{"label": "{}"}}'),
    ],
)
def test_a_language_models_decoration_is_no_part_of_a_label(form):
    index = ClassIndex(["cancel", "card_lost"], {"money back": "cancel"}, accepted=["chat"])
    assert [index.find(form.format(name)) for name in ("Card lost", "money back", "crypto")] == [1, 0, None]
    assert index.is_unnamed(form.format("NOVEL"))
    assert index.is_gap(form.format("unsure"))
    assert index.accepted(form.format("chat"))


def test_marks_that_carry_meaning_stay():
    index = ClassIndex(["refund", "etc.", "etc", "*", "C"])
    assert [index.find(label) for label in ("etc.", "ETC.", "*")] == [1, 1, 3]
    assert {index.find(label) for label in ("not: refund", "refund?", "new: refund", "C#", "~refund")} == {
        None
    }


def test_an_alias_may_name_a_gap():
    index = ClassIndex(["a", "b"], {"dunno": "?", "typo": "new"})
    assert index.is_gap("Dunno")
    assert not index.is_gap("typo")


def test_canonical_is_its_own_key():
    for text in ("  Ａ  b", "3.00", "ß", "-0.0", "İ"):
        assert canonical(canonical(text)) == canonical(text)
