"""Near misses on real class lists: how many true new names are held, and how many typos slip through.

`python -m tests.night.test_near_misses` prints the figures.
"""

import random
import string

import pytest

from cppol.labels import resolve as answers
from cppol.names import ClassIndex
from cppol.names.near_misses import NearMisses
from cppol.records.cells import GAP, NOVEL_LABEL
from cppol.records.ledger import Answer
from tests.real_data import real_table

TABLES = ["clinc150", "banking77"]
TRIALS = 1500


def names(table):
    rows = real_table(table)
    return [sorted(set(rows["label"][rows["is_novel"] == novel])) for novel in (False, True)]


def outcome(label, index):
    return answers.resolve([Answer(item="a", label=label, source="a.csv", row=2)], index).label


def one_slip(name, rng):
    at, key = rng.randrange(len(name)), rng.choice(string.ascii_lowercase)
    left, right = name[:at], name[at:]
    return rng.choice(
        [left + right[1:], left + key + right, left + key + right[1:], left + right[:2][::-1] + right[2:]]
    )


def two_slips(name, rng):
    return one_slip(one_slip(name, rng), rng)


def cut_short(name, rng):
    return name[: rng.randint((len(name) + 1) // 2, len(name) - 1)]


def share_counted_as_novel(table, mistype):
    known, rng = names(table)[0], random.Random(0)
    index = ClassIndex(known)
    return sum(outcome(mistype(rng.choice(known), rng), index) == NOVEL_LABEL for _ in range(TRIALS)) / TRIALS


def held(table):
    known, new = names(table)
    index = ClassIndex(known)
    assert all(outcome(name, index) < 0 for name in new)
    return [name for name in new if outcome(name, index) == GAP]


@pytest.mark.parametrize("table", TABLES)
def test_few_true_new_names_are_held(table):
    assert len(held(table)) <= 0.1 * len(names(table)[1])


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize(("mistype", "most"), [(one_slip, 0.02), (cut_short, 0), (two_slips, 0.15)])
def test_few_typos_count_as_novel(table, mistype, most):
    assert share_counted_as_novel(table, mistype) <= most


def test_without_near_misses_typos_would_count_as_novel(monkeypatch):
    monkeypatch.setattr(answers, "_doubt", lambda label, classes: "")
    assert share_counted_as_novel("banking77", one_slip) > 0.8


if __name__ == "__main__":
    for table in TABLES:
        print(f"{table}: of {len(names(table)[1])} new names, held {held(table)}")
        for mistype in (one_slip, two_slips, cut_short):
            print(f"  {mistype.__name__}: {share_counted_as_novel(table, mistype):.1%} counted as novel")


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("card_arival", "card_arrival"),
        ("Crad arrival", "card_arrival"),
        ("card_arivl", None),
        ("refnd", None),  # a short name
        ("premium_plan_c", None),
        ("newsletter_opt_on", None),
        ("invoice_2025", None),
        ("change_pan", None),  # as near to two
    ],
)
def test_only_one_letter_in_one_long_name_is_surely_a_slip(typed, meant):
    classes = ["card_arrival", "refund", "premium_plan_a", "newsletter_opt_in", "invoice_2024"]
    assert NearMisses([*classes, "change_pin", "change_plan"]).one_letter_off(typed) == meant
