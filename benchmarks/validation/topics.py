"""Topics and gathering through the commands, on real text; and the coverage of topics' shares."""

import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

from benchmarks.validation.page import real_file, real_table, table
from cppol import phrases
from cppol.evidence.period import PeriodSample
from cppol.labels.resolve import tidy_name
from cppol.names import ClassIndex
from cppol.pipeline.monitor import open_monitor
from cppol.topics.groups import find_groups
from cppol.topics.shares import of_topic
from cppol.topics.vectors import keywords
from cppol.topics.view import look_at
from tests.evidence.simulated import Clocks, period, public_model
from tests.monitors import Site, day
from tests.topics.simulated import topic_shares, topics_of

SEEDS, ANCHORS, POOL, EACH, EXAMPLES, RUNS = 5, 2000, 4000, 100, 30, 200
TABLES = {"clinc150": "CLINC150", "banking77": "BANKING77"}


def first_night(folder, name, seed, each=EACH, source="text", **sections):
    """A monitor after one night with four new classes, and their names. No row is drawn twice."""
    data, rng = real_table(name), np.random.default_rng(seed)
    sizes = data["label"][data["is_novel"] & (data["label"] != "oos")].value_counts()
    new = rng.choice(sorted(sizes.index[sizes >= EACH]), 4, replace=False).tolist()
    known = rng.permutation(np.flatnonzero(~data["is_novel"]))
    novel = [rng.choice(np.flatnonzero(data["label"] == one), each, replace=False) for one in new]
    pool = rng.permutation(np.concatenate([known[ANCHORS:][: POOL - 4 * each], *novel]))
    rows = data.drop(columns="is_novel")
    if source == "embeddings":
        rows = rows.assign(vector=list(np.load(real_file(f"{name}_emb.npy"))))
    settings = {"text": {"show": ["text"]}, "embeddings": {"embedding": "vector"}, "outputs": {}}[source]
    # The team's names are the data set's, and some of those are close to a known class's.
    site = Site(
        folder, sure=False, data=settings, labeling={"aliases": {one: one for one in new}}, **sections
    )
    site.write_anchors(1, rows.iloc[known[:ANCHORS]])
    site.write_pool(1, rows.iloc[pool])
    site.run(1)
    return site, set(new)


def top_groups(site):
    """The ten largest hints: each one's size, commonest true label, purity and keywords."""
    monitor = open_monitor(site.location)
    view = look_at(monitor.store, monitor.config, day(1))
    groups, labels = find_groups(view)[:10], view.rows["id"].map(site.truth[1])
    tops = [Counter(labels.iloc[rows]).most_common(1)[0] for rows in groups]
    words = keywords(view.rows["text"].tolist(), groups)
    return [(len(g), top, n / len(g), w) for g, (top, n), w in zip(groups, tops, words, strict=True)]


def classes_found(site, new):
    return len({label for _, label, purity, _ in top_groups(site) if purity >= 0.7} & new)


def gather(site, new, purposes):
    """The labels spent beyond the audit, the gather sheets, and the examples of the rarest class."""
    for _ in range(8):
        for request in site.requests():
            if request["status"] == "open" and request["purpose"] in purposes:
                site.answer(request)
        if "Have the team" not in site.command("gather", "--examples", EXAMPLES).out:
            break
    requests, labels = site.requests(), {one["name"]: one["labels"] for one in topics_of(site)}
    spent = sum(one["rows"] for one in requests if one["purpose"] != "audit")
    return spent, len(site.requests("gather")), min(labels.get(name, 0) for name in new)


def after_an_audit(name, seed):
    with tempfile.TemporaryDirectory() as folder:
        site, new = first_night(folder, name, seed)
        found = classes_found(site, new)
        site.answer_all()
        site.run(1)
        costs = gather(site, new, ("discovery", "gather"))
        shares = [one["share"] for one in topics_of(site) if one["name"] in new]
        audit = sum(one["rows"] for one in site.requests("audit"))
    return found, (audit, *costs), [one["lower"] <= EACH / POOL <= one["upper"] for one in shares]


def without_an_audit(name, seed):
    """Under a limit so low that the scores give the breach. The team leaves the audit undone."""
    with tempfile.TemporaryDirectory() as folder:
        site, new = first_night(folder, name, seed, policy={"max_novel_mass": 0.005})
        site.command("requests", "--cancel", *(one["id"] for one in site.requests("audit")))
        return 0, *gather(site, new, ("discovery", "gather"))


def other_source(name, seed, source):
    with tempfile.TemporaryDirectory() as folder:
        return classes_found(*first_night(folder, name, seed, source=source))


def healthy(name, seed):
    """Named topics and hints, before any label."""
    with tempfile.TemporaryDirectory() as folder:
        topics = topics_of(first_night(folder, name, seed, each=0)[0])
    return sum(one["name"] is not None for one in topics), sum(one["name"] is None for one in topics)


def _found_row(title, source, counts):
    return title, source, ", ".join(map(str, counts)), f"{np.mean(counts):.1f}"


def _cost_row(title, start, runs):
    audit, spent, sheets, least = np.array(runs).T
    ranges = (f"{values.min()} to {values.max()}" for values in (spent, sheets))
    return (
        title,
        start,
        f"{audit.mean():.0f}",
        f"{spent.mean():.0f}",
        *ranges,
        f"{sum(least >= EXAMPLES)} of {SEEDS}",
    )


def covered(runs):
    return f"{np.mean([found.lower <= true <= found.upper for found, true in runs]):.1%}"


def coverage_rows():
    """`topics` gives each share half of δ."""
    rng, rows = np.random.default_rng(0), []
    for name, title in TABLES.items():
        model, uneven = public_model(name), {"novel": (0.08,) * 5 + (0.4, 0.4), "skips": 0.05, "delta": 0.025}
        nights = (Clocks(rng, model.draw(rng, POOL, 0.12)) for _ in range(RUNS))
        for design, samples in {
            "A night of about 300 rows": [(PeriodSample([n.sample(0.07)], 0.025), n.pool) for n in nights],
            "A week of the standing sample": [period(rng, model, 7, **uneven) for _ in range(RUNS)],
        }.items():
            topics = list(zip(*(topic_shares(*one).values() for one in samples), strict=True))
            true, lower, upper = np.mean([(t, s.lower, s.upper) for s, t in topics[0]], axis=0)
            rows.append(
                (title, design, ", ".join(map(covered, topics)), f"{true:.1%}: {lower:.1%} to {upper:.1%}")
            )
    return rows


def fresh_samples(lines, labels):
    """How often each of these classes of NVD is covered."""
    pool, rng = public_model("nvd")[lines], np.random.default_rng(0)
    names, runs = real_table("nvd")["label"].map(tidy_name).to_numpy(object)[lines], []
    for _ in range(RUNS):
        sample = Clocks(rng, pool).sample(0.04)
        night = PeriodSample([sample.with_rows(name=names[sample.rows["id"].astype(int)])], 0.025)
        topics = map(tidy_name, labels)
        runs.append(
            [(night.share(of_topic(one, ClassIndex(["-"], {}))), np.mean(names == one)) for one in topics]
        )
    return ", ".join(map(covered, zip(*runs, strict=True)))


def nvd():
    """The reports of 2015 as one night, with the last known rows before it as anchors."""
    data = real_table("nvd").sort_values("time")
    year, rows = data["time"].dt.year, data.drop(columns=["is_novel", "time"])
    true = data["label"][(year == 2015) & data["is_novel"]].value_counts() / (year == 2015).sum()
    with tempfile.TemporaryDirectory() as folder:
        site = Site(
            folder,
            sure=False,
            data={"show": ["text"]},
            labeling={"aliases": {one: one for one in true.index}},
        )
        site.write_anchors(1, rows[(year < 2015) & ~data["is_novel"]][-ANCHORS:])
        site.write_pool(1, rows[year == 2015])
        site.run(1)
        groups = top_groups(site)
        site.answer_all()
        site.command("labels")
        spent, named = sum(one["rows"] for one in site.requests()), {t["name"]: t for t in topics_of(site)}
    hints = [
        (size, ", ".join(words[:4]), f"{label} ({'new' if label in true else 'known'})", f"{purity:.0%}")
        for size, label, purity, words in groups
    ]
    classes = []
    for label, share in true[:5].items():
        topic = named.get(tidy_name(label))
        found = "Too few labels" if topic else "Not named"
        if topic and topic["share"]:
            found = phrases.span(topic["share"]["lower"], topic["share"]["upper"])
        classes.append((label, f"{share:.1%}", found, ", ".join(topic["keywords"][:4]) if topic else ""))
    pure = len({label for _, label, purity, _ in groups if purity >= 0.7 and label in true})
    shares = [(named.get(tidy_name(label), {}).get("share"), share) for label, share in true[:5].items()]
    missed = sum(not one["lower"] <= share <= one["upper"] for one, share in shares if one)
    again = fresh_samples(data.index[year == 2015].to_numpy(), true.index[:5])
    return f"""### NVD in 2015

The {(year == 2015).sum():,} vulnerability reports of 2015 as one night.
{true.sum():.1%} are of {len(true)} new classes, and the model's score is weak (AUROC 0.63).
The largest hints hold {pure} of those classes at 70% purity:

{table(("Rows", "Keywords", "Commonest true class", "Its part"), hints)}

After the night's {spent} labels, the five largest new classes:

{table(("Class", "True share", "Interval", "Keywords"), classes)}

{missed} of these intervals missed. Over {RUNS} fresh samples of the same pool, those classes were covered
in {again}.

NVD is the NIST National Vulnerability Database (public domain), with CVE and CWE by The MITRE Corporation."""


def section(figures: Path) -> str:
    found, costs, held, quiet = [], [], [], []
    for name, title in TABLES.items():
        counts, spent, holds = zip(*(after_an_audit(name, seed) for seed in range(SEEDS)), strict=True)
        found.append(_found_row(title, "Text", counts))
        for source in ("embeddings", "outputs") if name == "clinc150" else ("outputs",):
            counts = [other_source(name, seed, source) for seed in range(SEEDS)]
            found.append(_found_row(title, source.title(), counts))
        costs.append(_cost_row(title, "Audit and discovery", spent))
        costs.append(_cost_row(title, "Discovery alone", [without_an_audit(name, s) for s in range(SEEDS)]))
        held += [one for run in holds for one in run]
        quiet += [healthy(name, seed) for seed in range(SEEDS)]
    names, hints = np.sum(quiet, axis=0)
    cost_header = (
        "Audit",
        "Labels beyond it",
        "Their range",
        "Gather sheets",
        f"Runs with {EXAMPLES} of each",
    )
    return f"""## Topics

Each simulated night has {ANCHORS:,} anchors and {POOL:,} pool rows,
with four new classes at {EACH / POOL:.1%} each. No row is drawn twice.
A class is found if it makes up 70% of one of the ten largest hints, before any label.
The target from text is 3 on average.

{table(("Table", "Grouped by", "Classes found, by seed", "Mean"), found)}

On {len(quiet)} such nights with no novel row, `topics` named {names} topics
and gave {phrases.plural(hints, "hint")} in all.

### Gathering

The team answers truly, and `gather --examples {EXAMPLES}` runs until it opens no sheet.
The target is 250 labels beyond the audit, with the discovery sheet.
Uniform rows would take over {EXAMPLES * POOL // EACH:,}.

{table(("Table", "First labels", *cost_header), costs)}

### Shares

On the nights above, {sum(held)} of {len(held)} intervals held their topic's true share.
Below, each of {RUNS} runs has three topics, in the ratio of about 4:2:1, and the level is 95%.
The night is 12% novel. The week is 8% novel on weekdays and 40% on its quiet weekend,
and the team skips 5% of the model's mistakes.

{table(("Table", "Labels", "Covered, by topic", "The largest topic, and its mean interval"), coverage_rows())}

{nvd()}
"""
