"""Which of the model's classes a label names."""

import re
import unicodedata
from collections.abc import Callable, Hashable, Mapping, Sequence
from decimal import Decimal
from functools import lru_cache
from types import MappingProxyType

from cppol.missing import GAP_LABELS
from cppol.names.retyped import shown_values, stored_values

UNNAMED = "novel"  # the label of a novel row whose class has no name

_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f\u2060\u00ad"))
_WHOLE = re.compile(r"(-?[0-9]+)(?:\.0+|,00?)")
_PADDED = re.compile(r"0+(?=[0-9]+$)")
_NUMBER = re.compile(r"[+-]?[0-9]+(\.[0-9]+)?")
_JOINER = re.compile(r"(?<=\w)[ _-]+(?=\w)")
_CATCH_ALL = re.compile(
    r"(others?|unknown|none|misc|miscellaneous|unclassified|uncategori[sz]ed)( ?(intent|class|topic))?|oo[sd]"
    r"|none of the above|out ?of ?(scope|domain)|off ?topic|no ?(match|intent)|catch ?all|.*fallback.*"
)
# What a language model writes around its answer. Only these words, since `not: refund` is no refund.
_ANSWER = (
    r"(?:(?:the|my|final|predicted|correct|best|most likely|true)[ _])*"
    r"(?:label|class|classification|category|intent|topic|tag|sentiment|answer|prediction|output|result|response)"
)
_DECORATION = re.compile(
    rf"^{_ANSWER}(?:[*_`\"']*\s*(?:[:=：]|->)|\s+is\b:?|\s+-\s)"
    r"|^(?:```\w*\n|<think>.*?</think>|<\w+>(?=.+</)|[-•>#]+\s)|</\w+>$|<\|\w+\|>$"
    r"|(?<=\w)[^\w\n?]*\n\W*(?:explanation|reason|reasoning|rationale)\W*?:.*"
    r"|^[\s*_`\"'“”‘’«»「\[{]+|[\s*_`\"'“”‘’«»」\]}.!。]+$",
    re.IGNORECASE | re.DOTALL,
)
_LONGEST_DECORATED = 2000


class AmbiguousLabel(ValueError):
    """A label that fits several classes equally well."""

    def __init__(self, label: str, classes: Sequence[str]) -> None:
        super().__init__(label, tuple(classes))
        self.label, self.classes = label, tuple(classes)

    def __str__(self) -> str:
        return f"the label {self.label!r} could be the class {' or '.join(map(repr, self.classes))}"


def trimmed(text: str) -> str:
    """The text as it looks: no stray spaces or invisible marks, and one spelling of each accent."""
    return " ".join(unicodedata.normalize("NFC", text.translate(_INVISIBLE)).split())


@lru_cache(maxsize=2**12)
def folded(text: str) -> str:
    """The key by which headers match."""
    return trimmed(unicodedata.normalize("NFKC", text).casefold())


def canonical(text: str) -> str:
    """The key by which labels match.

    >>> canonical(" Refund"), canonical("3.0"), canonical("03")
    ('refund', '3', '03')
    """
    key = folded(text)
    return whole[1] if (whole := _WHOLE.fullmatch(key)) else key


@lru_cache(maxsize=2**12)
def undecorated(label: str) -> str:
    """The label without the quotes, Markdown and lead-in that a language model puts around it.

    >>> [undecorated(label) for label in ("Label: refund", '**"Refund."**', "not: refund", "...")]
    ['refund', 'Refund', 'not: refund', '...']
    """
    bare = label.strip()
    while len(bare) <= _LONGEST_DECORATED and (shorter := _DECORATION.sub("", bare)) != bare:
        bare = shorter
    return bare or label


def loose(text: str) -> str:
    """Forgets leading zeros, a spreadsheet's text mark, and how the words are joined."""
    key = _JOINER.sub(" ", canonical(text).replace("’", "'").removeprefix("'"))
    return key[zeros.end() :] if (zeros := _PADDED.match(key)) else key


def _as_retyped(name: str) -> str:
    """What a spreadsheet makes of a name that looks like a number."""
    key = canonical(name)
    return f"{Decimal(key).normalize():f}" if _NUMBER.fullmatch(key) else key


def _by_key(classes: Sequence[str], key: Callable[[str], str]) -> dict[str, list[int]]:
    found: dict[str, list[int]] = {}
    for position, name in enumerate(classes):
        found.setdefault(key(name), []).append(position)
    return found


def places_of(name: str, classes: Sequence[str]) -> list[int]:
    """The classes that a name in the config means: the one so spelt, or else any that is nearly so."""
    return [classes.index(name)] if name in classes else _by_key(classes, loose).get(loose(name), [])


def looks_catch_all(name: str) -> bool:
    """Whether a class is called as those are that take whatever fits no other.

    >>> [looks_catch_all(name) for name in ("Out-of-scope", "AMAZON.FallbackIntent", "other_fees")]
    [True, True, False]
    """
    return bool(_CATCH_ALL.fullmatch(loose(name)))


class ClassIndex:
    """Finds a label's class: through an alias, which applies once; by its exact name; then ever more loosely.

    >>> index = ClassIndex(["01", "1", "Refund"], {"money back": "refund"})
    >>> [index.find(label) for label in ("01", "1.0", "refund ", "**Money back**", "other")]
    [0, 1, 2, 2, None]
    """

    def __init__(
        self,
        classes: Sequence[str],
        aliases: Mapping[str, str] = MappingProxyType({}),
        catch_all: Sequence[str] = (),
        accepted: Sequence[str] = (),
    ) -> None:
        self.classes = tuple(classes)
        # The places of the classes whose rows are novel.
        self.catch_all = tuple(sorted({at for name in catch_all for at in places_of(name, classes)}))
        self._accepted = {loose(name): name for name in accepted}
        self._exact = {name: position for position, name in enumerate(classes)}
        self.aliases = {canonical(alias): name for alias, name in aliases.items()} | dict(aliases)
        # An alias renames a class only if its key names that class alone.
        renamed = ((places_of(alias, classes), name) for alias, name in aliases.items())
        self._renamed = {classes[at[0]]: name for at, name in renamed if len(at) == 1}
        self._renamed |= {alias: name for alias, name in aliases.items() if alias in self._exact}
        self._tiers: list[tuple[Callable[[str], str], dict[str, list[int]]]] = [
            (key, _by_key(classes, key)) for key in (trimmed, folded, canonical, loose)
        ]
        # One way only: the class 1.10 comes back as 1.1, but the label 1.10 may be a new class beside 1.1.
        self._tiers.append((canonical, _by_key(classes, _as_retyped)))
        self._by_value: dict[Hashable, set[int]] = {}
        for position, name in enumerate(classes):
            for value in stored_values(folded(name)):
                self._by_value.setdefault(value, set()).add(position)

    def find(self, label: str) -> int | None:
        """The position of the label's class, or None for a novel label or a gap."""
        name = self.meant(label)
        aliased = canonical(undecorated(label)) in self.aliases or canonical(label) in self.aliases
        found = self._places(name) or ([] if aliased else self._retyped(label))
        if len(found) > 1:
            raise AmbiguousLabel(label, [self.classes[position] for position in found])
        return found[0] if found else None

    def find_own(self, name: str) -> int | None:
        """As `find`, for a prediction or a label that is resolved already: no alias renames a class here."""
        places = self._places(name) or self._places(undecorated(name))
        return places[0] if len(places) == 1 else self.find(name)

    def meant(self, label: str) -> str:
        """The label after its alias, and without its decoration unless that is part of a class's name."""
        for text in (label, undecorated(label)):
            if text in self._exact:
                return self._renamed.get(text, text)
            if (name := self.aliases.get(text, self.aliases.get(canonical(text)))) is not None:
                return name
            if places := self._places(text):
                return self._renamed.get(self.classes[places[0]], text) if len(places) == 1 else text
        return text

    def accepted(self, label: str) -> str | None:
        """The accepted label that this one means. Ask only of a label that names no class."""
        return self._accepted.get(loose(self.meant(label)))

    def is_unnamed(self, label: str) -> bool:
        """Whether a novel label says only that the row is novel, as a catch-all class does."""
        if self.catch_all and self.find(label) in self.catch_all:
            return True
        return canonical(self.meant(label)) == UNNAMED and UNNAMED not in self.aliases

    def is_gap(self, label: str) -> bool:
        """Whether the label says that nobody knows the row's class."""
        if canonical(self.meant(label)) not in GAP_LABELS:
            return False
        try:
            return self.find(label) is None
        except AmbiguousLabel:
            return False

    def is_declared(self, label: str) -> bool:
        """Whether an alias says what the label means, or has it for its meaning; or it is accepted."""
        keys = {canonical(label), canonical(undecorated(label))}
        named = {*self.aliases, *map(canonical, self.aliases.values())}
        return bool(keys & named or self.accepted(label))

    def _places(self, name: str) -> list[int]:
        if name in self._exact:
            return [self._exact[name]]
        return next(filter(None, (positions.get(key(name)) for key, positions in self._tiers)), [])

    def _retyped(self, label: str) -> list[int]:
        """The classes that a spreadsheet may have turned into this label."""
        values = shown_values(folded(label)) if self._by_value else ()
        return sorted({at for value in values for at in self._by_value.get(value, ())})


def class_index(
    classes: Sequence[str],
    aliases: Mapping[str, str],
    catch_all: tuple[str, ...] = (),
    accepted: tuple[str, ...] = (),
) -> ClassIndex:
    """One index for each list of classes, since a run reads many nights that share it."""
    return _class_index(tuple(classes), tuple(aliases.items()), catch_all, accepted)


@lru_cache(maxsize=8)
def _class_index(
    classes: tuple[str, ...],
    aliases: tuple[tuple[str, str], ...],
    catch_all: tuple[str, ...],
    accepted: tuple[str, ...],
) -> ClassIndex:
    return ClassIndex(classes, dict(aliases), catch_all, accepted)
