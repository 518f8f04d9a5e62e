"""Puts groups, labels and shares together as a night's topics."""

import datetime as dt
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from cppol import phrases
from cppol.config import Config
from cppol.names import ClassIndex
from cppol.stats.results import Ints
from cppol.store.store import Store
from cppol.topics.figures import Absorber, Example, Topic, Topics
from cppol.topics.groups import find_groups, hunch_of, spread, typical_first
from cppol.topics.labeled import is_class, known_classes
from cppol.topics.likeness import likeness
from cppol.topics.names import near_names, topic_name
from cppol.topics.shares import topic_shares
from cppol.topics.vectors import keywords
from cppol.topics.view import View, look_at

_EXAMPLES, _LEAST_EXAMPLES = 8, 5
_ABSORBERS = 3
_ENOUGH_KNOWN = 2  # labels of known classes that can dismiss a hint


def find_topics(store: Store, config: Config, date: dt.date | None = None) -> Topics:
    """The topics as of a stored night; by default the newest. It changes nothing."""
    view = look_at(store, config, store.record(date).date)
    names, resolved = named_topics(view, config)
    members, hints, dismissed = grouped(view, names)
    shares, merges = topic_shares(store, config, view.nights, names), near_names(names)
    words = keywords(view.rows["text"].tolist(), [*members.values(), *hints])
    first_seen, topics = _first_seen(store, view, config), list[Topic]()
    for name, places in members.items():
        share = shares.get(name)
        size = max(len(places), round(share.estimate * len(view.sampled)) if share else 0)
        topic = _named(view, name, first_seen)
        topics.append(topic.but(rows=size, share=share, merge_into=merges.get(name)))
    topics += [_hint(view, rows) for rows in hints]
    topics = [topic.but(keywords=own) for topic, own in zip(topics, words, strict=True)]
    topics += [_named(view, name, first_seen).but(status="resolved", absorbed_by=()) for name in resolved]
    notes = list(view.notes)
    if dismissed:
        notes.append(f"Labels showed {phrases.plural(dismissed, 'group')} to be of known classes.")
    if names and not shares:
        notes.append("No row of these nights has a label with a known chance, so no topic has a share.")
    if shares and (config.labeling.miss_rate or config.labeling.false_novel_rate):
        notes.append("The shares do not allow for the declared errors of the team.")
    return Topics(
        date=view.nights[-1].date,
        first=min(view.sampled["night"], default=view.nights[-1].date),
        rows=len(view.sampled),
        grouped_by=view.source,
        topics=tuple(sorted(topics, key=lambda topic: (-topic.rows, -topic.labels))),
        notes=tuple(notes),
    )


def grouped(view: View, names: Iterable[str]) -> tuple[dict[str, Ints], list[Ints], int]:
    """Each topic's labeled rows and groups; the groups with no name; and how many proved to be known."""
    members = {name: np.flatnonzero(view.rows["topic"] == name) for name in names}
    hints, dismissed = list[Ints](), 0
    for group in find_groups(view):
        rows = view.rows.iloc[group]
        name, unlabeled = _name_of(rows), group[~rows["labeled"].to_numpy()]
        if name == "" and (hunch := hunch_of(view, group)) in members:
            name = hunch
        if name in members:
            members[name] = np.append(members[name], unlabeled)
        elif name == "":
            hints.append(group)
        else:
            dismissed += 1
    return members, hints, dismissed


def named_topics(view: View, config: Config) -> tuple[dict[str, int], list[str]]:
    """The names that are still new, with their labels, the commonest first; and those that the model has."""
    counts = Counter(name for name in view.rows["topic"] if name)
    return open_and_resolved(counts, known_classes(view.nights[-1], config))


def open_and_resolved(counts: Counter[str], index: ClassIndex) -> tuple[dict[str, int], list[str]]:
    resolved = [name for name, _ in counts.most_common() if is_class(name, index)]
    still_new = (
        pair for pair in counts.most_common() if pair[0] not in resolved and not index.accepted(pair[0])
    )
    return dict(still_new), resolved


def _first_seen(store: Store, view: View, config: Config) -> dict[str, dt.date]:
    index = config.class_index(view.nights[-1].scan.classes)
    seen = [(date, name) for date, night in store.manifest.nights.items() for name in night.new_classes]
    seen = [(date, topic_name(name, index)) for date, name in seen]
    seen += [(date, name) for date, name in zip(view.rows["night"], view.rows["topic"], strict=True) if name]
    return {name: date for date, name in sorted(seen, reverse=True)}


def _name_of(rows: pd.DataFrame) -> str | None:
    """What most of a group's labels say: a topic, None for a known class, or "" if they leave it open."""
    votes = Counter(rows["topic"][rows["labeled"]])
    name, count = votes.most_common(1)[0] if votes else ("", 0)
    if name is None:
        return None if count >= _ENOUGH_KNOWN and 4 * count >= 3 * votes.total() else ""
    return name if 2 * count > votes.total() else ""


def _hint(view: View, rows: Ints) -> Topic:
    # Ids may repeat from night to night, so the newest night's rows are shown if there are enough.
    hunch = hunch_of(view, rows) or None
    own = rows[view.rows["hunch"].to_numpy()[rows] == hunch] if hunch else rows  # those that the judge named
    newest = own[view.rows["night"].to_numpy()[own] == view.nights[-1].date]
    shown = spread(view.vectors, newest if len(newest) >= _LEAST_EXAMPLES else own, _EXAMPLES)
    absorbers = _absorbers(view.rows["predicted"].iloc[rows])
    topic = Topic(name=None, judge_name=hunch, status="hint", rows=len(rows), absorbed_by=absorbers)
    return _with_examples(topic, view, shown)


def _named(view: View, name: str, first_seen: Mapping[str, dt.date]) -> Topic:
    own = np.flatnonzero(view.rows["topic"] == name)
    rows, shown = view.rows.iloc[own], spread(view.vectors, typical_first(view.vectors, own), _EXAMPLES)
    if len(shown) < _LEAST_EXAMPLES and (odds := likeness(view, name)) is not None:
        free = np.flatnonzero(~view.rows["labeled"].to_numpy() & np.isfinite(odds))
        shown = np.append(shown, free[np.argsort(-odds[free], kind="stable")])[:_LEAST_EXAMPLES]
    topic = Topic(
        name=name,
        status="named",
        labels=len(own),
        first_seen=first_seen[name],
        absorbed_by=_absorbers(rows["predicted"]),
    )
    return _with_examples(topic, view, shown)


def _with_examples(topic: Topic, view: View, places: Ints) -> Topic:
    examples: Sequence[Example] = [
        Example(
            id=row["id"], night=row["night"], text=row["text"], labeled=bool(topic.name) and row["labeled"]
        )
        for row in view.rows.iloc[places].to_dict("records")
    ]
    return topic.but(examples=tuple(one.id for one in examples), example_rows=tuple(examples))


def _absorbers(predicted: Iterable[str]) -> tuple[Absorber, ...]:
    counts = Counter(filter(None, predicted))
    return tuple(Absorber(name=name, share=n / counts.total()) for name, n in counts.most_common(_ABSORBERS))
