"""Looks for groups in the newest traffic, and adds them to the list of topics."""

import datetime as dt
from collections import Counter
from collections.abc import Iterable

import numpy as np

from cppol import phrases
from cppol.config import Config
from cppol.stats.results import Ints
from cppol.store.store import Store
from cppol.topics.figures import Example, Topic, Topics
from cppol.topics.groups import find_groups, hunch_of, spread, typical_first
from cppol.topics.labeled import known_classes, open_and_resolved
from cppol.topics.likeness import likeness
from cppol.topics.listing import EXAMPLES, absorbers, list_topics, name_of
from cppol.topics.vectors import keywords
from cppol.topics.view import View, look_at

_LEAST_EXAMPLES = 5


def find_topics(store: Store, config: Config, date: dt.date | None = None) -> Topics:
    """The topics as of a stored night; by default the newest. It changes nothing."""
    view = look_at(store, config, store.record(date).date)
    members, hints, dismissed = grouped(view, open_names(view, config))
    unlabeled = ~view.rows["labeled"].to_numpy()
    groups = [
        Topic(name=name, status="named", rows=len(rows), size=view.size(rows[unlabeled[rows]]))
        for name, rows in members.items()
    ]
    groups += [_hint(view, rows) for rows in hints]
    words = keywords(view.rows["text"].tolist(), [*members.values(), *hints])
    groups = [group.but(keywords=own) for group, own in zip(groups, words, strict=True)]
    found = list_topics(store, config, view.nights, groups)
    groups_of_known = phrases.plural(dismissed, "group")
    known = [f"Labels showed {groups_of_known} to be of known classes."] if dismissed else []
    return found.but(
        first=min(view.sampled["night"], default=found.date),
        rows=len(view.sampled),
        grouped_by=view.source,
        topics=tuple(_illustrated(view, topic) if topic.name else topic for topic in found.topics),
        notes=(*view.notes, *known, *found.notes),
    )


def grouped(view: View, names: Iterable[str]) -> tuple[dict[str, Ints], list[Ints], int]:
    """Each topic's labeled rows and groups; the groups with no name; and how many proved to be known."""
    members = {name: np.flatnonzero(view.rows["topic"] == name) for name in names}
    hints, dismissed = list[Ints](), 0
    for group in find_groups(view):
        rows = view.rows.iloc[group]
        name, unlabeled = name_of(rows["topic"][rows["labeled"]]), group[~rows["labeled"].to_numpy()]
        if name == "" and (hunch := hunch_of(view, group)) in members:
            name = hunch
        if name in members:
            members[name] = np.append(members[name], unlabeled)
        elif name == "":
            hints.append(group)
        else:
            dismissed += 1
    return members, hints, dismissed


def open_names(view: View, config: Config) -> dict[str, int]:
    """The names that are still new, with their labels, the commonest first."""
    counts = Counter(name for name in view.rows["topic"] if name)
    return open_and_resolved(counts, known_classes(view.nights[-1], config))[0]


def _hint(view: View, rows: Ints) -> Topic:
    # Ids may repeat from night to night, so the newest night's rows are shown if there are enough.
    hunch = hunch_of(view, rows) or None
    own = rows[view.rows["hunch"].to_numpy()[rows] == hunch] if hunch else rows  # those that the judge named
    newest = own[view.rows["night"].to_numpy()[own] == view.nights[-1].date]
    shown = spread(view.vectors, newest if len(newest) >= _LEAST_EXAMPLES else own, EXAMPLES)
    topic = Topic(name=None, judge_name=hunch, status="hint", rows=len(rows), size=view.size(rows))
    return _with_examples(topic.but(absorbed_by=absorbers(view.rows["predicted"].iloc[rows])), view, shown)


def _illustrated(view: View, topic: Topic) -> Topic:
    """With typical and varied examples, in place of the newest."""
    own = np.flatnonzero(view.rows["topic"] == topic.name)
    shown = spread(view.vectors, typical_first(view.vectors, own), EXAMPLES)
    wants_more = len(shown) < _LEAST_EXAMPLES and topic.status == "named" and not topic.stray
    if wants_more and (odds := likeness(view, topic.name or "")) is not None:
        free = np.flatnonzero(~view.rows["labeled"].to_numpy() & np.isfinite(odds))
        shown = np.append(shown, free[np.argsort(-odds[free], kind="stable")])[:_LEAST_EXAMPLES]
    rows = max(topic.rows, round(topic.share.estimate * len(view.sampled)) if topic.share else 0)
    return _with_examples(topic.but(rows=rows), view, shown)


def _with_examples(topic: Topic, view: View, places: Ints) -> Topic:
    rows, named = view.rows.iloc[places].to_dict("records"), bool(topic.name)
    return topic.with_examples(
        [Example(id=r["id"], night=r["night"], text=r["text"], labeled=named and r["labeled"]) for r in rows]
    )
