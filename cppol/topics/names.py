"""The names that labels give to new classes, and which of them look alike."""

from collections.abc import Mapping
from functools import lru_cache
from itertools import combinations

from rapidfuzz import fuzz

from cppol.labels.resolve import tidy_name
from cppol.names import ClassIndex, canonical, undecorated

_ALIKE = 85  # rapidfuzz's similarity, out of 100
_MOST_NAMES = 200  # that are compared with each other


@lru_cache(maxsize=2**14)
def topic_name(label: str, index: ClassIndex) -> str:
    """The topic that a novel label names, by today's aliases; "" if it says only that the row is novel."""
    if not label or index.is_unnamed(label):
        return ""
    label = undecorated(label)
    aliases = {tidy_name(alias): meant for alias, meant in index.aliases.items()}
    return tidy_name(index.aliases.get(canonical(label), aliases.get(tidy_name(label), label)))


def near_names(counts: Mapping[str, int]) -> dict[str, str]:
    """For each name that may be another way to write a commoner one, that one.

    >>> near_names({"crypto": 9, "cryto": 1, "crypto_wallet": 2, "tier_1": 3, "tier_2": 3})
    {'crypto_wallet': 'crypto', 'cryto': 'crypto'}
    """
    found: dict[str, str] = {}
    for common, rare in combinations(sorted(counts, key=lambda name: (-counts[name], name))[:_MOST_NAMES], 2):
        one, other = (name.replace("_", " ") for name in (common, rare))
        same_numbers = [c for c in one if c.isdigit()] == [c for c in other if c.isdigit()]
        if same_numbers and common not in found and fuzz.token_set_ratio(one, other) >= _ALIKE:
            found.setdefault(rare, common)
    return found
