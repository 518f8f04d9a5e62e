import itertools
import re
import tomllib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cppol.cell_text import with_cells
from cppol.labeling_tools.protocol import SKIPPED
from cppol.labels.resolve import Resolution, resolve
from cppol.names import ClassIndex
from cppol.records.cells import GAP, NOVEL_LABEL
from cppol.records.ledger import Answer

CLASSES = ["pay_bill", "card_not_working", "cat", "no", "café", "tier_1", "tier_2", "refund?", "返金"]


def said(*labels, classes=CLASSES, aliases=None):
    answers = [Answer(item="r1-a", label=label, source="a.csv", row=n) for n, label in enumerate(labels, 2)]
    found = resolve(answers, ClassIndex(classes, aliases or {}))
    return found._replace(problem=with_cells(found.problem))


def test_known_classes_agree_however_they_are_typed():
    assert said("pay_bill", " PAY_BILL ") == Resolution(0, "pay_bill", "")


@pytest.mark.parametrize("gap", ["?", " Skip", "UNSURE", SKIPPED])
def test_a_skip_is_a_quiet_gap_that_gives_way_to_an_answer(gap):
    assert said(gap) == said() == Resolution(GAP, "", "")
    assert said(gap, "cat") == said("cat", gap) == Resolution(2, "cat", "")


def test_a_class_named_skip_is_not_a_skip():
    assert said("skip", classes=["play", "skip"]).label == 1
    assert said(SKIPPED, classes=["play", "skip"]).label == GAP


@pytest.mark.parametrize("other", ["pay_bill", "crypto"])
def test_a_dispute_is_a_gap_even_against_a_majority(other):
    label, _, problem = said("cat", "Cat", other)
    assert label == GAP
    assert f'"cat" (a.csv, row 2) but "{other}" (a.csv, row 4)' in problem


def test_new_names_agree_that_the_row_is_novel_in_any_order():
    labels = ["Crypto  Wallet", "bitcoin", "crypto-wallet "]
    assert {said(*order) for order in itertools.permutations(labels)} == {(NOVEL_LABEL, "crypto_wallet", "")}
    assert said("zebra", "ant") == said("ant", "zebra")


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        *[(typed, "pay_bill") for typed in ["pay_bil", "pya_bill", "paybill", "pay.bill", "bill pay", "pay"]],
        *[(typed, "card_not_working") for typed in ["crad_not_workng", "card_not_wo…", "card_not_working?"]],
        *[(typed, "cat") for typed in ["cta", "cst", "cats", "ct", "cat (I think)", "cat or fox"]],
        *[(typed, "café") for typed in ["cafe", "cafÃ©"]],
        *[("on", "no"), ("noo", "no"), ("teir_1", "tier_1"), ("tier_02", "tier_2"), ("refund", "refund?")],
    ],
)
def test_a_near_miss_is_a_gap_until_either_suggested_alias_settles_it(typed, meant):
    label, _, problem = said(typed)
    assert label == GAP
    assert problem.startswith("a.csv, row 2: ")
    as_known, as_new = re.search(
        r"\[labeling.aliases\] add (.*) if that was meant, or (.*) if", problem
    ).groups()
    assert said(typed, aliases=tomllib.loads(as_known)) == (CLASSES.index(meant), meant, "")
    assert said(typed, aliases=tomllib.loads(as_new)).label == NOVEL_LABEL


@pytest.mark.parametrize("typed", ["pay bill", "pay-bill"])
def test_another_separator_is_never_a_new_class(typed):
    assert said(typed).label in (0, GAP)


def test_a_near_miss_is_not_outvoted():
    assert said("crypto", "pay_bil").label == said("cat", "pay_bil").label == GAP


@pytest.mark.parametrize(
    "typed", ["bat", "go", "tier_3", "tier_10", "pay_rent", "ship", "other", "退会", "🙂"]
)
def test_a_different_word_is_a_new_class(typed):
    assert said(typed) == (NOVEL_LABEL, typed, "")


@pytest.mark.parametrize("typed", ["10", "11", "21", "-2", "1.2", "124", "13", "0.1"])
def test_a_number_is_never_a_typo_of_another(typed):
    assert said(typed, classes=["1", "2", "12", "123", "100"]).label == NOVEL_LABEL


@pytest.mark.parametrize("typed", ["1.0", "01", "+1", "1.", "1?", "1 or 2", "1,5", "1,2"])
def test_a_number_in_another_form_is_never_new(typed):
    assert said(typed, classes=["1", "2", "1.5"]).label != NOVEL_LABEL


@pytest.mark.parametrize(
    "typed",
    ["N/A", "NA", "-1", "#NAME?", "#DIV/0!", "-", "????", "not sure", "skpi", "z\ufffdbre", "x" * 999],
)
def test_what_names_nothing_is_a_gap_with_a_problem(typed):
    label, _, problem = said(typed)
    assert label == GAP
    assert 0 < len(problem) < 250


def test_aliases_name_a_new_class_or_a_gap():
    aliases = {"btc": "Crypto Wallet", "pay_bills": "pay_bills", "dunno": "?"}
    assert said("BTC", aliases=aliases) == said("crypto wallet", aliases=aliases)
    assert said("Pay Bills", aliases=aliases) == (NOVEL_LABEL, "pay_bills", "")
    assert said("dunno", aliases=aliases) == (GAP, "", "")


def test_the_target_of_an_alias_is_a_new_class_when_typed_outright():
    assert said("pay_bills", aliases={"bills": "pay_bills"}) == (NOVEL_LABEL, "pay_bills", "")


def test_a_label_that_fits_two_classes_is_a_gap():
    label, _, problem = said("APPLE", classes=["Apple", "apple"])
    assert label == GAP
    assert "'Apple' or 'apple'" in problem


@pytest.mark.parametrize("encoding", ["cp1252", "mac-roman", "ascii", "shift-jis", "cp1251"])
@pytest.mark.parametrize("name", ["café", "größe", "返金", "возврат", "łódź", "é", "a→b"])
def test_a_class_saved_in_another_encoding_is_never_new(name, encoding):
    saved = name.encode(encoding, "replace").decode(errors="replace")
    label, _, problem = said(saved, classes=[name, "other"])
    assert label == GAP
    assert "UTF-8" in problem or saved == "?"


@settings(derandomize=True, deadline=None)
@given(st.lists(st.text(min_size=1, max_size=6), min_size=1, max_size=4, unique=True), st.text(max_size=8))
def test_any_label_resolves_and_a_class_resolves_to_itself(classes, label):
    assert GAP <= said(label, classes=classes).label < len(classes)
    assert said(classes[0], classes=classes).label == 0


def test_novel_has_no_name_unless_it_is_a_class_or_an_alias():
    assert said("NOVEL") == said(" novel", classes=["novels"]) == (NOVEL_LABEL, "", "")
    assert said("new", aliases={"new": "NOVEL"}) == (NOVEL_LABEL, "", "")
    assert said("NOVEL", "Novel", "crypto") == (NOVEL_LABEL, "crypto", "")
    assert said("NOVEL", classes=["poem", "novel"]) == (1, "novel", "")
    assert said("NOVEL", aliases={"Novel": "novel"}) == (NOVEL_LABEL, "novel", "")
    assert said("NOVEL", aliases={"novel": "cat"}) == (2, "cat", "")
