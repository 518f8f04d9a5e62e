"""The one list of a night's topics: names, shares and groups, the largest now first.

It reads the store alone, and of older nights only their counts in the manifest, so the report can afford it.
"""

import datetime as dt
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice

from cppol import phrases
from cppol.config import Config
from cppol.errors import DamagedStoreError
from cppol.evidence.night import StoredNight
from cppol.evidence.windows import Recent
from cppol.records.estimates import FEWEST_LABELS, Estimate
from cppol.store.store import Store
from cppol.topics.figures import Absorber, Example, Topic, Topics
from cppol.topics.labeled import DAYS, Labeled, answers, known_classes, labeled_rows, open_and_resolved
from cppol.topics.names import near_names, topic_name
from cppol.topics.shares import topic_shares

EXAMPLES = 8
_ABSORBERS = 3
_ENOUGH_KNOWN = 2  # labels of known classes that can dismiss a hint
_STRAY = 0.1  # of the limit on novel mass: a smaller topic has no line of its own
_OF_LABELS = 1 / 30  # unless it has no share yet, and this part of the labels
_ENOUGH_RECENT = 60  # labels; with fewer, older ones count too, so a pause of the team's hides no topic


def list_topics(
    store: Store,
    config: Config,
    nights: Sequence[StoredNight],
    groups: Sequence[Topic],
    most: int | None = None,
) -> Topics:
    """A group with a name adds to that topic. Only the `most` names with most recent labels get a share."""
    rows, known = dict[str, list[Labeled]](), known_classes(nights[-1], config)
    for row in reversed(labeled_rows(store, config, nights, older=False)):
        rows.setdefault(row.topic or "", []).append(row)
    counts, first_seen = _counts(store, nights[-1], rows)
    names, resolved = open_and_resolved(counts, known)
    recent = Counter(name for name, own in rows.items() for row in own if row.night >= nights[0].date)
    common = [name for name, labels in recent.most_common() if name in names and labels >= FEWEST_LABELS]
    shares = topic_shares(store, config, nights, common[:most], FEWEST_LABELS)
    votes = recent if recent.total() >= _ENOUGH_RECENT else counts
    before, merges = _shares_before(store, config, nights[0].date, shares), near_names(names)
    least, topics = _STRAY * config.policy.max_novel_mass, [one for one in groups if not one.name]
    for name in (*names, *resolved):
        own, share = rows.get(name, []), shares.get(name)
        topic = Topic(name=name, status="named", labels=counts[name], first_seen=first_seen[name])
        topic = topic.with_examples(_examples(own))
        if name in resolved:
            topics.append(topic.but(status="resolved"))
            continue
        group = next((one for one in groups if one.name == name), topic)
        size = max(group.size, share.estimate if share else 0)
        often = not share and votes[name] >= max(FEWEST_LABELS, _OF_LABELS * votes.total())
        topic = topic.but(
            stray=size <= least and not often,
            keywords=group.keywords,
            size=size,
            rows=group.rows,
            share=share,
            trend=_trend(before.get(name), share),
            absorbed_by=absorbers(row.predicted for row in own),
            merge_into=merges.get(name),
        )
        topics.append(topic)
    topics.sort(
        key=lambda one: (one.status == "resolved", one.stray, 0 if one.stray else -one.size, -one.labels)
    )
    team, date = config.labeling, nights[-1].date
    errs = bool(shares and (team.miss_rate or team.false_novel_rate))
    notes = ("The shares do not allow for the declared errors of the team.",) if errs else ()
    return Topics(date=date, first=date, topics=tuple(topics), least_share=least, notes=notes)


def stored_groups(store: Store, config: Config, nights: Sequence[StoredNight]) -> Iterator[Topic]:
    """Those that the discovery sheet of the present breach found, unless its labels show them to be known."""
    record, known = store.record(nights[-1].date), known_classes(nights[-1], config)
    column = config.data.text_column or ""
    for hint in store.manifest.hints(record.date) if record.verdict == "breach" else ():
        night = StoredNight.of(store, config, hint.night or record.date)
        name = name_of(row.topic for row in answers(night, known, config) if row.id in hint.ids)
        shown = {row.id: row.show.get(column, "") for row in night.labels.rows.values()}
        rows = [Example(id=one, night=night.date, text=shown.get(one, ""), labeled=False) for one in hint.ids]
        if name is not None:
            yield Topic(
                name=name or None,
                status="hint",
                keywords=hint.keywords,
                size=hint.size if night.date >= nights[0].date else 0,
                rows=hint.rows,
                absorbed_by=(Absorber(name=hint.predicted, share=hint.predicted_share),),
            ).with_examples(rows)


def name_of(labels: Iterable[str | None]) -> str | None:
    """What most of a group's labels say: a topic, None for a known class, or "" if they leave it open."""
    votes = Counter(labels)
    name, count = votes.most_common(1)[0] if votes else ("", 0)
    if name is None:
        return None if count >= _ENOUGH_KNOWN and 4 * count >= 3 * votes.total() else ""
    return name if 2 * count > votes.total() else ""


def absorbers(predicted: Iterable[str]) -> tuple[Absorber, ...]:
    counts = Counter(filter(None, predicted))
    return tuple(Absorber(name=name, share=n / counts.total()) for name, n in counts.most_common(_ABSORBERS))


def _counts(
    store: Store, night: StoredNight, rows: dict[str, list[Labeled]]
) -> tuple[Counter[str], dict[str, dt.date]]:
    """Each name's labels of the last three months, and its first night ever."""
    seen = [(row.night, name, 1) for name, own in rows.items() for row in own]
    read = {date for date, _, _ in seen}
    for date, stored in store.manifest.nights.items():
        if date <= night.date and date not in read:
            seen += [(date, topic_name(name, night.classes), n) for name, n in stored.new_classes.items()]
    counts, first_seen = Counter[str](), dict[str, dt.date]()
    for date, name, labels in sorted(seen):
        first_seen.setdefault(name, date)
        if name and (night.date - date).days <= DAYS:
            counts[name] += labels
    return counts, first_seen


def _examples(rows: Sequence[Labeled]) -> list[Example]:
    distinct = {row.text or row.id: row for row in sorted(rows, key=lambda row: not row.text)}
    return [
        Example(id=row.id, night=row.night, text=row.text or "", labeled=True)
        for row in islice(distinct.values(), EXAMPLES)
    ]


def _shares_before(
    store: Store, config: Config, date: dt.date, names: Collection[str]
) -> dict[str, Estimate]:
    before = store.manifest.previous(date)
    if names and before and before.brief.date not in store.manifest.failures:
        with suppress(DamagedStoreError):
            return topic_shares(store, config, Recent(store, config, before.brief.date).week, names)
    return {}


def _trend(before: Estimate | None, now: Estimate | None) -> str:
    """Only intervals that lie apart show a change."""
    if before and now and now.lower > before.upper:
        return f"It has grown from at most {phrases.at_most(before.upper)} in {before.about}."
    if before and now and now.upper < before.lower:
        return f"It has shrunk from at least {phrases.at_least(before.lower)} in {before.about}."
    return ""
