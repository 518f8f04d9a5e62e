"""The gather request: the likeliest further examples of each topic that matters. They enter no estimate."""

import datetime as dt
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice, zip_longest

import numpy as np

from cppol import phrases
from cppol.config import Config
from cppol.errors import InputError
from cppol.records.ledger import Request
from cppol.requests import budget
from cppol.requests.sheet_rows import Wanted, add_request
from cppol.stats.results import Bools
from cppol.store.store import Store
from cppol.topics.finding import grouped, open_names
from cppol.topics.likeness import likeness
from cppol.topics.names import near_names, topic_name
from cppol.topics.shares import topic_shares
from cppol.topics.view import View, look_at

_FEWEST, _FOR_EACH_EXAMPLE = 5, 3  # a topic's rows on one sheet: few while its model has few to learn from
_RECENT, _LEAST_YIELD = 20, 0.1  # a topic is given up when so few of its last rows were right
_MOST_ROUNDS = 4
_MATTERS = 0.2  # of the limit on novel mass: a topic above this is gathered unasked


@dataclass(frozen=True)
class Progress:
    topic: str
    share: float | None  # its estimate; None if no label has a known chance
    examples: int  # answered rows with this name
    asked: int = 0  # on the new sheet
    held: str = ""  # why none is asked for, though it has too few


@dataclass(frozen=True)
class Gathered:
    topics: tuple[Progress, ...]
    minor: tuple[Progress, ...]  # the topics that were left as too rare, the largest first
    least_share: float  # a topic must be above it
    request: Request | None = None  # the one that was opened
    held: str = ""  # why none was, though examples are lacking


def open_gather(
    store: Store, config: Config, examples: int, only: Sequence[str] = ()
) -> tuple[Store, Gathered]:
    """Open the next sheet toward so many examples of each topic that matters, or of `only` these."""
    today, settings = store.record().date, config.labeling
    view = look_at(store, config, today)
    rows, tonight = view.rows, view.nights[-1]
    names = open_names(view, config)
    found = _choose(store, config, view, list(names), only)
    progress = {one.topic: one for one in found.topics}
    short = [one for one in found.topics if one.examples < examples]
    room = min(settings.max_per_request, budget.left(store.manifest.requests, today, settings))
    if not short or (held := _why_wait(store, config, room)):
        return store, replace(found, held=held if short else "")

    free, picks, merges = _free_rows(store, view), dict[str, list[int]](), near_names(names)
    for one in short:
        name, (right, tried, rounds) = one.topic, _yield(store, view, one.topic)
        held, odds = "", None
        enough_tried = tried >= min(_RECENT, 2 * _FEWEST * max(one.examples, 1))
        if not only and enough_tried and right < _LEAST_YIELD * tried:
            held = f"only {right} of its last {tried} rows were right; --topic asks anyway"
        elif not only and rounds >= _MOST_ROUNDS:
            held = f"it has had {rounds} sheets from these nights; --topic asks anyway"
        elif not only and name in merges and names[name] < _FEWEST:
            held = f"it may be {merges[name]}; merge them in labeling.aliases, or ask with --topic"
        elif (odds := likeness(view, name)) is None:
            held = "none of its labeled rows could be read"
        else:
            likely = math.ceil((examples - one.examples) * (tried + 5) / (right + 4))
            size = max(_FEWEST, min(likely, _FOR_EACH_EXAMPLE * names[name]))
            picks[name] = _take(view, np.argsort(-odds, kind="stable"), free, size)
            held = "" if picks[name] else "no unlabeled row is left in the newest nights"
        progress[name] = replace(one, held=held)
    # In turns, so that a sheet that is cut short serves every topic, and no run of rows sways the team.
    turns = zip_longest(*([(name, at) for at in places] for name, places in picks.items()))
    lines = [line for line in chain(*turns) if line][:room]
    aims = [name for name, _ in lines]
    found = replace(found, topics=tuple(replace(one, asked=aims.count(n)) for n, one in progress.items()))
    if not lines:
        return store, replace(found, held="no row is likely to add an example")
    nights = {night.date: night for night in view.nights}
    wanted = [Wanted(nights[rows["night"].iloc[at]], rows["row"].iloc[at]) for _, at in lines]
    why = (
        f"{phrases.plural(len(lines), 'row')}, toward {phrases.plural(examples, 'example')} "
        f"of each of {phrases.plural(len(set(aims)), 'topic')}. They enter no estimate."
    )
    store = add_request(store, config, today, tonight, "gather", wanted, why, aims=aims, topics=list(names))
    return store, replace(found, request=store.manifest.requests[-1])


def _choose(store: Store, config: Config, view: View, names: Sequence[str], only: Sequence[str]) -> Gathered:
    """The topics to gather, and the rest. A name that only gathering brought up is never taken unasked."""
    rows, index, least = view.rows, view.nights[-1].classes, _MATTERS * config.policy.max_novel_mass
    for name in only:
        if topic_name(name, index) not in names:
            raise InputError(f"No label names a new topic {name!r}. `cppol topics` lists them.")
    shares = {name: one.estimate for name, one in topic_shares(store, config, view.nights, names).items()}
    have = Counter(rows["topic"][rows["answered"]])
    topics = {name: Progress(name, shares.get(name), have[name]) for name in names}
    if only:
        return Gathered(tuple({topics[topic_name(name, index)]: None for name in only}), (), least)
    gathered = {key for sheet in _sheets(store) for key in sheet}
    named = zip(rows["night"], rows["id"], rows["topic"], strict=True)
    given = Counter(topic for night, name, topic in named if (night, name) not in gathered)
    # A small sample may miss most of a topic that its groups show, or give one stray label a large share.
    found, _, _ = grouped(view, names)
    seen = {name: rows["score"].iloc[found[name]].count() / max(len(view.sampled), 1) for name in names}
    matter = {name for name in names if given[name] > 1 and max(shares.get(name, 1), seen[name]) > least}
    ranked = sorted(topics.values(), key=lambda one: -(one.share or 0))
    return Gathered(
        tuple(one for one in ranked if one.topic in matter),
        tuple(one for one in ranked if one.topic not in matter),
        least,
    )


def _why_wait(store: Store, config: Config, room: int) -> str:
    for request in store.manifest.requests:
        if request.purpose == "gather" and request.status == "open":
            return (
                f"{request.sheet} is still open, and its answers guide the next sheet. Have the team "
                f"label it, or run `cppol requests --cancel {request.id}`"
            )
    return "" if room else budget.why_none(config.labeling)


def _free_rows(store: Store, view: View) -> Bools:
    """The sampled and the judge's rows that are on no sheet, and are no copy of a labeled row."""
    rows, status = view.rows, {request.id: request.status for request in store.manifest.requests}
    listed = {
        (night.date, row[0])
        for night in view.nights
        for one in night.labels.sheets
        for row, item in one.lines(night.date).items()
        if status[one.request.id] not in ("cancelled", "expired") or item.item in one.answers
    }
    taken = rows["labeled"].to_numpy() | [
        key in listed for key in zip(rows["night"], rows["id"], strict=True)
    ]
    copies = np.isin(view.same_text, view.same_text[taken])
    return np.asarray(rows["row"].notna().to_numpy() & view.vectors.any(axis=1) & ~copies)


def _take(view: View, order: Iterable[int], free: Bools, count: int) -> list[int]:
    """The first free rows, which are then free no more. Nor are their copies."""
    found = []
    for at in islice((at for at in order if free[at]), count):
        found.append(int(at))
        free[view.same_text == view.same_text[at]] = False
    return found


def _sheets(store: Store) -> Iterator[dict[tuple[dt.date, str], str]]:
    """For each gather sheet, the newest first: the topic that each row was chosen for, by night and id."""
    for request in reversed(store.manifest.requests):
        if request.purpose == "gather":
            body = store.body(request)
            keys = ((row.night or request.night, row.id) for row in body.rows)
            yield dict(zip(keys, body.aims, strict=True))


def _yield(store: Store, view: View, topic: str) -> tuple[int, int, int]:
    """Of the last answered rows that were chosen for a topic: how many were of it, and how many.

    Also the answered sheets that took rows for it from the view's nights.
    """
    labeled, index = view.rows[view.rows["answered"]], view.nights[-1].classes
    topics = dict(zip(zip(labeled["night"], labeled["id"], strict=True), labeled["topic"], strict=True))
    results, rounds = list[bool](), 0
    for sheet in _sheets(store):
        aimed = [key for key, aim in sheet.items() if key in topics and topic_name(aim, index) == topic]
        rounds += any(night >= view.nights[0].date for night, _ in aimed)
        if len(results) < _RECENT:
            results += [topics[key] == topic for key in aimed]
    return sum(results), len(results), rounds
