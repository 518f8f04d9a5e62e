"""Whether a label that names no class is a slip for one that does.

A slip taken for a new class inflates the novel mass without a word, while a new class taken for a slip
costs one alias. So the rules lean towards slips, except where names differ by a letter or a number
as a matter of course: very short names, and numbered ones.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from rapidfuzz.distance import OSA

from cppol.names import UNNAMED, canonical

_KEYBOARD = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
_KEYS = {key: (row, n + row / 2) for row, keys in enumerate(_KEYBOARD) for n, key in enumerate(keys)}
_LONG_NAME, _LONG_WORD = 8, 3  # letters
_DIGITS = re.compile(r"\d+")
_NUMBER = re.compile(r"[-+−]?\d+([.,]\d+)*")
_ASIDES = re.compile(r"[,;:/|()?\n]| or | and | - ")  # "refund or cancel", "refund (I think)"


class _Name(NamedTuple):
    text: str
    letters: str  # no case, accents, spaces or punctuation
    words: list[str]  # sorted
    numbers: list[int]
    family: str  # the letters, less the numbers


def _name(text: str) -> _Name:
    plain = unicodedata.normalize("NFKD", canonical(text))
    plain = unicodedata.normalize("NFC", re.sub("[\u0300-\u036f]", "", plain))
    words = "".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in plain).split()
    letters = "".join(words)
    numbers = [int(run[:30]) for run in _DIGITS.findall(plain)]
    return _Name(text, letters, sorted(words), numbers, _DIGITS.sub("", letters))


def _next_keys(a: str, b: str) -> bool:
    return a in _KEYS and b in _KEYS and all(abs(x - y) <= 1 for x, y in zip(_KEYS[a], _KEYS[b], strict=True))


def stumbles_on(typed: str, name: str) -> bool:
    """Whether the name was typed with two letters swapped, or with one doubled."""
    return any(
        typed in (name[:n] + name[n:][:1] + name[n:], name[:n] + name[n : n + 2][::-1] + name[n + 2 :])
        for n in range(len(name))
    )


def _edits(typed: _Name, known: _Name) -> int | None:
    """How many edits away the label is, if few enough for a name of this length to make it a typo."""
    a, b = typed.letters, known.letters
    if len(b) <= 2:
        return 1 if stumbles_on(a, b) else None
    if len(a) == len(b) == 3:  # bat is not a typo of cat, but cst is
        changed = [(x, y) for x, y in zip(a, b, strict=True) if x != y]
        return 1 if stumbles_on(a, b) or (len(changed) == 1 and _next_keys(*changed[0])) else None
    allowed = 1 if len(b) < 7 else 2 if len(b) < 20 else 3
    edits = OSA.distance(a, b, score_cutoff=allowed)  # a swap of neighbours is one edit
    return edits if edits <= allowed else None


class NearMisses:
    def __init__(self, classes: Sequence[str]) -> None:
        self._names = [_name(name) for name in classes]
        self._by_key = {canonical(name): name for name in classes}
        self._families = Counter(name.family for name in self._names if name.numbers)

    def nearest(self, label: str) -> str | None:
        """The class that the label was most likely meant for, or None if it looks like a new name."""
        key, typed = canonical(label), _name(label)
        if _NUMBER.fullmatch(key):  # -1 is not a slip for 1, nor 1.5 for 15
            return self._first([key.replace(",", ".").replace("−", "-").removeprefix("+"), *key.split(",")])
        if not typed.letters or key == UNNAMED:
            return None
        found = [(far, known.text) for known in self._names if (far := self._far(typed, known)) is not None]
        return min(found)[1] if found else self._first(_ASIDES.split(key))

    def one_letter_off(self, label: str) -> str | None:
        """The one class with a long name that the label misses by a letter, in a word of some length."""
        typed = _name(label)
        near = [
            known for known in self._names if OSA.distance(typed.letters, known.letters, score_cutoff=2) < 3
        ]
        if len(near) != 1 or len(near[0].letters) < _LONG_NAME or typed.numbers != near[0].numbers:
            return None
        # plan_c is no slip for plan_a, nor opt_on for opt_in.
        changed = [set(one.words) - set(other.words) for one, other in ((typed, near[0]), (near[0], typed))]
        in_a_long_word = all(max(map(len, words), default=0) >= _LONG_WORD for words in changed)
        return near[0].text if in_a_long_word and OSA.distance(typed.letters, near[0].letters) <= 1 else None

    def _first(self, texts: Sequence[str]) -> str | None:
        return next((self._by_key[key] for key in map(canonical, texts) if key in self._by_key), None)

    def _far(self, typed: _Name, known: _Name) -> float | None:
        numbered = known.numbers and (not known.family or self._families[known.family] > 1)
        if numbered and typed.numbers and typed.numbers != known.numbers:
            return None  # tier_3 beside tier_1 and tier_2
        if typed.letters == known.letters or typed.words == known.words:
            return 0
        if known.letters.startswith(typed.letters):  # cut short
            return 1 + (len(known.letters) - len(typed.letters)) / len(known.letters)
        if numbered and (typed.family, typed.numbers) == (known.family, known.numbers):
            return 0  # tier_01
        return _edits(typed, known)
