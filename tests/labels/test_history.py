"""What counts after each save, rename and removal. A sheet is a string with a mark for each item."""

import pytest

from cppol.labeling_tools.protocol import SKIPPED
from cppol.labels.history import Said, with_answers
from cppol.labels.resolve import resolve
from cppol.names import ClassIndex
from cppol.records.ledger import Answer
from cppol.records.request_body import Answers

CLASSES = ClassIndex(["a", "b", "c"])
LABELS = {"_": "", "S": SKIPPED}  # "-" is a line that is not there


def counted(*folders):
    """Each item's class, or "?", after the folder has been in each of these states."""
    answers, before = Answers(), {}
    for folder in folders:
        said = {
            name: Said(sheet, lines(name, sheet))
            for name, sheet in folder.items()
            if before.get(name) != sheet
        }
        after = with_answers(answers, said, folder)
        assert [taken.answer for taken in after.taken[: len(answers.taken)]] == [
            t.answer for t in answers.taken
        ]
        assert with_answers(after, said, folder) == after
        answers, before = after, folder
    standing = [taken.answer for taken in answers.taken if not taken.withdrawn]
    return "".join(resolve([a for a in standing if a.item == str(n)], CLASSES).name or "?" for n in range(5))


def lines(name, sheet):
    marks = enumerate(sheet)
    return [Answer(item=str(n), label=LABELS.get(m, m), source=name, row=n + 2) for n, m in marks if m != "-"]


ALL = {"x": "aaaaa"}
DISPUTE = {"x": "aaaaa", "y": "abaaa"}
STORIES = {
    "corrected": ("abaaa", ALL, {"x": "abaaa"}),
    "changed to ?": ("?a?aa", ALL, {"x": "?aSaa"}),
    "all changed to ?": ("?????", ALL, {"x": "?????"}),
    "blanked": ("?aaa?", ALL, {"x": "_aaa_"}),
    "blanked and typed again": ("aaaaa", ALL, {"x": "_aaa_"}, ALL),
    "line deleted": ("a?aaa", ALL, {"x": "a-aaa"}),
    "cut short": ("aaaaa", ALL, {"x": "aa---"}),
    "cut short, then edited": ("aaaa?", ALL, {"x": "aa---"}, {"x": "aaaa?"}),
    "unreadable": ("aaaaa", ALL, {"x": "-----"}),
    "the blank sheet saved over it": ("aaaaa", ALL, {"x": "_____"}),
    "a colleague's part saved over it": ("aabbb", {"x": "aa___"}, {"x": "__bb_"}, {"x": "__bbb"}),
    "archived": ("aaaaa", ALL, {}),
    "archived, then a colleague skips": ("aaaaa", ALL, {}, {"y": "??___"}),
    "archived, then a colleague repeats part": ("aaaaa", ALL, {}, {"y": "aaa__"}),
    "replaced": ("bbbbb", ALL, {}, {"y": "bbbbb"}),
    "replaced, with ? and a blank": ("?a?aa", ALL, {"y": "?a_aa"}),
    "renamed, then changed": ("a?baa", ALL, {"y": "aaaaa"}, {"y": "a?baa"}),
    "split in two": ("aaaab", ALL, {"x": "a-a--", "y": "-a-ab"}),
    "dispute, one side removed": ("a?aaa", DISPUTE, ALL),
    "and the other renamed": ("a?aaa", DISPUTE, ALL, {"z": "aaaaa"}),
    "or copied": ("a?aaa", DISPUTE, ALL, ALL | {"z": "aaaaa"}),
    "or a third skips it": ("a?aaa", DISPUTE, ALL, ALL | {"z": "a?aaa"}),
    "dispute, one side's line deleted": ("a?aaa", DISPUTE, ALL | {"y": "a-aaa"}),
    "settled in the file that stayed": ("abaaa", DISPUTE, ALL, {"x": "abaaa"}),
    "settled under the removed name": ("aaaaa", DISPUTE, ALL, ALL | {"y": "-a---"}),
}


@pytest.mark.parametrize("story", STORIES)
def test_what_counts(story):
    expected, *folders = STORIES[story]
    assert counted(*folders) == expected
