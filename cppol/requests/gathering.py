"""The gather request: the likeliest further examples of each named topic. They enter no estimate."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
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
from cppol.topics.groups import find_groups, spread
from cppol.topics.likeness import likeness
from cppol.topics.listing import named_topics
from cppol.topics.names import near_names, topic_name
from cppol.topics.view import View, look_at

_FEWEST, _FOR_EACH_EXAMPLE = 5, 3  # a topic's rows on one sheet: few while its model has few to learn from
_RECENT, _LEAST_YIELD = 20, 0.1  # a topic is given up when so few of its last rows were right
_OF_EACH_HINT, _MOST_HINTS = 3, 10


@dataclass(frozen=True)
class Progress:
    topic: str
    examples: int  # answered rows with this name
    asked: int  # on the new sheet
    held: str = ""  # why none is asked for, though it has too few


@dataclass(frozen=True)
class Gathered:
    topics: tuple[Progress, ...]
    request: Request | None  # the one that was opened
    held: str = ""  # why none was, though examples are lacking


def open_gather(
    store: Store, config: Config, examples: int, only: Sequence[str] = ()
) -> tuple[Store, Gathered]:
    """Open the next sheet toward so many examples of each named topic, or of `only` these."""
    today, settings = store.record().date, config.labeling
    view = look_at(store, config, today)
    rows, tonight = view.rows, view.nights[-1]
    names, _ = named_topics(view, config)
    chosen = _chosen(only, list(names), view, config)
    have = rows["topic"][rows["answered"]].value_counts()
    progress = {name: Progress(name, int(have.get(name, 0)), 0) for name in chosen}
    short = [name for name in chosen if progress[name].examples < examples]
    room = min(settings.max_per_request, budget.left(store.manifest.requests, today, settings))
    if not short or (held := _why_wait(store, config, tonight.scan.model.key, room)):
        return store, Gathered(tuple(progress.values()), None, held if short else "")

    free, picks, merges = _free_rows(store, view), dict[str, list[int]](), near_names(names)
    for name in short:
        found, tried = _yield(store, view, config, name)
        count = progress[name].examples
        held, odds = "", None
        if not only and tried >= min(_RECENT, 2 * _FEWEST * max(count, 1)) and found < _LEAST_YIELD * tried:
            held = f"only {found} of its last {tried} rows were right; --topic asks anyway"
        elif not only and name in merges and names[name] < _FEWEST:
            held = f"it may be {merges[name]}; merge them in labeling.aliases, or ask with --topic"
        elif (odds := likeness(view, name)) is None:
            held = "none of its labeled rows could be read"
        else:
            likely = math.ceil((examples - count) * (tried + 5) / (found + 4))
            size = min(likely, max(_FEWEST, _FOR_EACH_EXAMPLE * names[name]))
            picks[name] = _take(view, np.argsort(-odds, kind="stable"), free, size)
            held = "" if picks[name] else "no unlabeled row is left in the newest nights"
        progress[name] = Progress(name, count, 0, held)
    # In turns, so that a sheet that is cut short serves every topic, and no run of rows sways the team.
    lines = [line for line in chain(*zip_longest(*([(n, at) for at in p] for n, p in picks.items()))) if line]
    if not lines:
        return store, Gathered(tuple(progress.values()), None, "no row is likely to add an example")
    lines = [*lines, *(("", at) for at in ([] if only else _of_hints(view, free)))][:room]
    aims = [name for name, _ in lines]
    nights = {night.date: night for night in view.nights}
    wanted = [Wanted(nights[rows["night"].iloc[at]], rows["row"].iloc[at]) for _, at in lines]
    why = (
        f"{phrases.plural(len(lines), 'row')}, toward {phrases.plural(examples, 'example')} "
        f"of each of {phrases.plural(len(set(aims) - {''}), 'topic')}. They enter no estimate."
    )
    store = add_request(store, config, today, tonight, "gather", wanted, why, aims=aims, topics=list(names))
    done = (Progress(name, one.examples, aims.count(name), one.held) for name, one in progress.items())
    return store, Gathered(tuple(done), store.manifest.requests[-1])


def _chosen(only: Sequence[str], names: Sequence[str], view: View, config: Config) -> list[str]:
    index = config.class_index(view.nights[-1].scan.classes)
    for name in only:
        if topic_name(name, index) not in names:
            raise InputError(f"No label names a new topic {name!r}. `cppol topics` lists them.")
    return list(dict.fromkeys(topic_name(name, index) for name in only) or names)


def _why_wait(store: Store, config: Config, model: str, room: int) -> str:
    for request in store.manifest.requests:
        if request.purpose == "gather" and request.status == "open" and request.model == model:
            return (
                f"{request.sheet} is still open, and its answers guide the next sheet. Have the team "
                f"label it, or run `cppol requests --cancel {request.id}`"
            )
    if not config.labeling.monthly_budget:
        return budget.NO_BUDGET
    return "" if room else f"this month's budget of {config.labeling.monthly_budget:,} rows is spent"


def _free_rows(store: Store, view: View) -> Bools:
    """The sampled rows that are on no sheet, and are no copy of a labeled row."""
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
    return np.asarray(rows["score"].notna().to_numpy() & view.vectors.any(axis=1) & ~copies)


def _take(view: View, order: Iterable[int], free: Bools, count: int) -> list[int]:
    """The first free rows, which are then free no more. Nor are their copies."""
    found = []
    for at in islice((at for at in order if free[at]), count):
        found.append(int(at))
        free[view.same_text == view.same_text[at]] = False
    return found


def _yield(store: Store, view: View, config: Config, topic: str) -> tuple[int, int]:
    """Of the answered rows of the last sheets that aimed at a topic: how many were of it, and how many."""
    labeled, index = view.rows[view.rows["answered"]], config.class_index(view.nights[-1].scan.classes)
    topics = dict(zip(zip(labeled["night"], labeled["id"], strict=True), labeled["topic"], strict=True))
    results: list[bool] = []
    for request in reversed(store.manifest.requests):
        if request.purpose == "gather" and len(results) < _RECENT:
            body = store.body(request)
            aimed = (
                row for row, aim in zip(body.rows, body.aims, strict=True) if topic_name(aim, index) == topic
            )
            keys = ((row.night or request.night, row.id) for row in aimed)
            results += [topics[key] == topic for key in keys if key in topics]
    return sum(results), len(results)


def _of_hints(view: View, free: Bools) -> list[int]:
    """A few rows of each group that sheets have hardly touched: it may be a topic that has no name yet."""
    groups = [group[free[group]] for group in find_groups(view) if (~free[group]).sum() <= 1]
    return [int(at) for group in groups[:_MOST_HINTS] for at in spread(view.vectors, group, _OF_EACH_HINT)]
