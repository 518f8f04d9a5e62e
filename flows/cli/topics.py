"""`topics` and `gather`."""

import shlex
from collections.abc import Sequence
from typing import Annotated

from cyclopts import Parameter

from cppol import phrases
from cppol.pipeline.monitor import locked, open_monitor
from cppol.pipeline.runs import run_gather
from cppol.pipeline.steps import Steps
from cppol.requests import budget
from cppol.requests.gathering import Gathered
from cppol.topics.figures import Topic, Topics
from cppol.topics.finding import find_topics
from flows.cli import output
from flows.cli.options import Date, Dir, Whole

_TOPICS_SHOWN, _EXAMPLES_SHOWN, _LONGEST_EXAMPLE = 12, 3, 100
_SOURCES = {"text": "their text", "embeddings": "their embeddings", "outputs": "the model's outputs"}


def topics(location: Dir, /, *, date: Date | None = None, json: bool = False) -> None:
    """
    Args:
        date: a stored night; by default the newest
        json: print every topic as JSON
    """
    monitor = open_monitor(location)
    found = find_topics(monitor.store, monitor.config, date)
    output.warn(monitor.store.manifest.sheet_problems())
    if json:
        print(found.model_dump_json(indent=2, ensure_ascii=True))
        return
    current = found.current
    output.say(
        [
            f"Looked at {phrases.plural(found.rows, 'row')} of {phrases.dates(found.first, found.date)}, "
            f"by {_SOURCES[found.grouped_by or 'outputs']}.",
            "",
        ]
    )
    for number, topic in enumerate(current[:_TOPICS_SHOWN], 1):
        output.say([*_lines(number, topic), ""])
    if rest := current[_TOPICS_SHOWN:]:
        print(f"--json has {phrases.plural(len(rest), 'smaller topic')} too.")
    output.say([*_remarks(found), *found.notes])
    waiting = [r for r in monitor.store.manifest.requests if r.status == "open" and r.purpose == "discovery"]
    if any(topic.name for topic in current):
        output.say([f"Next: cppol gather {shlex.quote(location)} --examples 30"])
    elif current and waiting:
        output.say(
            [f"Next: have the team label {waiting[-1].sheet}, then run: cppol labels {shlex.quote(location)}"]
        )


def gather(
    location: Dir,
    /,
    *,
    examples: Whole = 30,
    topic: Annotated[list[str] | None, Parameter(consume_multiple=1)] = None,
) -> None:
    """
    Args:
        examples: labeled rows to reach for each topic that is above a fifth of policy.max_novel_mass
        topic: only these topics, however rare
    """
    with locked(location) as monitor:
        monitor, found = run_gather(monitor, Steps(), examples, topic or ())
    output.warn(monitor.problems)
    if not found.topics and not found.minor:
        print("No label names a new topic yet, so there is nothing to gather. See `cppol topics`.")
        return
    rows = [
        (
            one.topic,
            "-" if one.share is None else phrases.percent(one.share),
            *(f"{count:,}" for count in (one.examples, one.asked)),
            "enough" if one.examples >= examples else one.held,
        )
        for one in found.topics
    ]
    if rows:
        output.table([("topic", "of traffic", "examples", "asked now", ""), *rows])
    if found.minor:
        output.say(_left(found))
    if found.request:
        manifest, limit = monitor.store.manifest, monitor.config.labeling.monthly_budget
        output.say(
            [
                f"Have the team label {found.request.sheet} ({phrases.plural(found.request.rows, 'row')}) "
                "and save it in labels/. Then run this command again.",
                f"Budget for {found.request.opened:%Y-%m}: "
                f"{budget.spent(manifest.requests, found.request.opened):,} of {limit:,} rows spent.",
            ]
        )
    elif found.held or not rows:
        output.say([f"No sheet was opened: {found.held or 'no topic is large enough'}."])
    else:
        print(f"There are enough: each topic in the table has {phrases.plural(examples, 'example')} or more.")
    if not found.request and any(one.examples >= examples for one in found.topics):
        output.say([f"Next: cppol labels {shlex.quote(location)} --export labels.parquet"])


def _left(found: Gathered) -> list[str]:
    together = (
        f"Together they are about {phrases.percent(sum(one.share or 0 for one in found.minor))} of traffic."
    )
    if found.minor[0].share is None:
        together = "No topic has a share until the sample's sheets are labeled."
    return [
        f"Left {phrases.plural(len(found.minor), 'topic')}, named only once or estimated at no more than "
        f"{phrases.limit(found.least_share)} of traffic: {_names([one.topic for one in found.minor])}.",
        f"{together} --topic asks for any of them.",
    ]


def _names(names: Sequence[str]) -> str:
    return phrases.some([name[:_LONGEST_EXAMPLE] for name in names], _TOPICS_SHOWN)


def _lines(number: int, topic: Topic) -> list[str]:
    facts = [phrases.plural(topic.rows, "similar row")]
    if topic.name:
        facts = [f"{phrases.plural(topic.labels, 'label')}, first seen on {topic.first_seen}"]
    if (share := topic.share) and not share.says_little:
        facts.insert(
            0, f"{phrases.percent(share.estimate)} of traffic ({phrases.span(share.lower, share.upper)})"
        )
    elif topic.name:
        facts.append("too few random labels for a share")
    hint = f"{topic.judge_name} (the judge's name)" if topic.judge_name else "(hint)"
    lines = [f"{number}. {topic.name or hint}: {', '.join(facts)}"]
    if share and not share.says_little:
        lines.append(f"   The share is of {share.about}. {topic.trend}".rstrip())
    if topic.keywords:
        lines.append(f"   Keywords: {', '.join(topic.keywords)}")
    if topic.absorbed_by:
        lines.append(
            f"   Taken for: {', '.join(f'{one.name} ({one.share:.0%})' for one in topic.absorbed_by)}"
        )
    if not any(one.text for one in topic.quoted):
        return [*lines, f"   Examples: {', '.join(one.id for one in topic.quoted)}"]
    for one in topic.quoted[:_EXAMPLES_SHOWN]:
        text = " ".join(one.text.split())
        lines.append(f"   {one.id}: {text[:_LONGEST_EXAMPLE]}{('…' if len(text) > _LONGEST_EXAMPLE else '')}")
    return lines


def _remarks(found: Topics) -> list[str]:
    said = []
    if found.strays:
        names = _names([f"{one.name} ({one.labels:,})" for one in found.strays])
        said.append(f"{found.about_strays}. With their labels: {names}.")
    elif not found.current:
        said.append("No label names a new topic, and no group of unfamiliar rows stands out.")
    if share := next((topic.share for topic in found.current if topic.share), None):
        said.append(
            f"Shares are from randomly drawn rows ({share.method}). "
            f"Each holds on its own, at {phrases.limit(1 - share.delta)}."
        )
    if any(topic.status == "hint" for topic in found.topics):
        said.append("A hint is a group of similar rows that the model is unsure of. It may be a known class.")
    if any(topic.judge_name for topic in found.topics):
        said.append("The judge's names are hints too, until the team's labels give the topic a name.")
    if resolved := [topic.name or "" for topic in found.resolved]:
        said.append(f"Resolved, since the model now has the class: {', '.join(resolved)}.")
    if found.aliases:
        said.append("Some names look alike. To merge them, add under [labeling.aliases]:")
        said += [f"  {line}" for line in found.aliases]
    return said
