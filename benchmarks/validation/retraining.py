"""`cppol compare --ask` on BANKING77's two models, and the whole way from a breach back to `ok`."""

import tempfile
from collections import Counter
from functools import cache
from pathlib import Path
from statistics import mean, median

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

from benchmarks.validation.page import real_table, table
from benchmarks.validation.replays import KeptOpen
from cppol.compare.comparison import compare
from cppol.pipeline.monitor import open_monitor
from cppol.pipeline.runs import publish_requests, run_answers, run_gather, run_labeling
from cppol.pipeline.steps import Steps
from cppol.topics.vectors import of_texts
from cppol.views import exports
from tests.monitors import Site, day

POOL, STEADY, STEP, NEW, TRAINING = 2000, 0.01, 0.13, 4, 2400
RUNS, EQUAL_RUNS, WAYS, BEFORE, MOST_NIGHTS, TARGET = 40, 100, 10, 9, 14, 600
KINDS = {"Routine sheets": "audit", "Alarms": "alarm", "Second opinions": "follow-up"}
KINDS |= {"Discovery": "discovery", "Gathering": "gather", "Comparing": "compare"}
STEPS = Steps(draw_report=lambda store, config: None)


def monitor_of(folder, seed):
    """The team's names are the data set's, and some of those are close to a known class's."""
    rows = real_table("banking77")
    aliases = {name: name for name in rows["label"][rows["is_novel"]].unique()}
    return Site(
        folder, sure=False, name=f"run {seed}", data={"show": ["text"]}, labeling={"aliases": aliases}
    )


def ask(site, file, **flags):
    monitor = run_answers(open_monitor(site.location), STEPS)
    found, store = compare(monitor.store, monitor.config, file, ask=True, **flags)
    publish_requests(monitor, store, STEPS).store.commit()
    return found


def outputs_of(case):
    """The present model's and the candidate's. Equal ones swap answers on half of each kind of row."""
    rows = real_table("banking77")
    good, poor = (real_table(name).filter(regex="^p_") for name in ("banking77", "banking77_tfidf"))
    if case != "equal":
        return (poor, good) if case == "better" else (good, poor)
    kinds = [one.idxmax(axis=1).str[2:] == rows["label"] for one in (good, poor)]
    swap = rows.groupby([*kinds, rows["is_novel"]]).cumcount() % 2 == 0
    return good.mask(swap, poor, axis=0), poor.mask(swap, good, axis=0)


def trial(present, candidate, seed, sheets, novel=STEADY):
    """The verdict and the labels after each of so many sheets, on one answered night."""
    rows, rng = real_table("banking77"), np.random.default_rng(seed)
    chances = np.where(
        rows["is_novel"], novel / rows["is_novel"].sum(), (1 - novel) / (~rows["is_novel"]).sum()
    )
    at, ids = rng.choice(len(rows), 5 * POOL, p=chances), [f"row{number}" for number in range(5 * POOL)]
    with tempfile.TemporaryDirectory() as folder:
        site, file, found = monitor_of(folder, seed), f"{folder}/candidate.parquet", []
        site.write_pool(1, present.join(rows[["text", "label"]]).iloc[at].assign(id=ids))
        KeptOpen()(folder, day(1))
        candidate.iloc[at].assign(id=ids).to_parquet(file, index=False)
        for _ in range(sheets + 1):
            site.answer_all()
            found.append(ask(site, file))
            if found[-1].verdict != "undecided":
                break
        return found[-1], sum(one["answered"] for one in site.requests("compare"))


def trial_row(title, case, seeds, sheets, novel=STEADY):
    rows, models = real_table("banking77"), outputs_of(case)
    was, now = ((one.idxmax(axis=1).str[2:] == rows["label"])[~rows["is_novel"]].mean() for one in models)
    true, runs = (1 - novel) * (now - was), [trial(*models, seed, sheets, novel) for seed in seeds]
    verdicts, changes = (
        Counter(one.verdict for one, _ in runs),
        [one.traffic.accuracy_difference for one, _ in runs],
    )
    return (
        title,
        f"{100 * true:+.1f}",
        len(runs),
        max(labels for _, labels in runs),
        *(verdicts[name] for name in ("better", "worse", "undecided")),
        sum(not one.lower <= true <= one.upper for one in changes),
        f"{100 * mean(one.upper - one.lower for one in changes):.1f}",
    )


@cache
def features():
    return 4 * of_texts(real_table("banking77")["text"].tolist())


class Traffic:
    """A first model is trained on some known rows, and the others are drawn as traffic."""

    def __init__(self, seed):
        self.rows, self.rng = real_table("banking77"), np.random.default_rng(seed)
        self.labels, novel = self.rows["label"].to_numpy(object), self.rows["is_novel"].to_numpy()
        self.first, self.known = np.split(self.rng.permutation(np.flatnonzero(~novel)), [TRAINING])
        sizes = self.rows["label"][novel].value_counts()
        new = np.isin(self.labels, self.rng.choice(sorted(sizes.index[sizes >= 100]), NEW, replace=False))
        self.new, self.stray = np.flatnonzero(new), np.flatnonzero(novel & ~new)

    def model(self, rows=(), labels=()):
        rows = np.append(self.first, rows).astype(int)
        return LogisticRegression(max_iter=300).fit(features()[rows], [*self.labels[self.first], *labels])

    def scored(self, model, rows):
        return pd.DataFrame(model.predict_proba(features()[rows]), columns=model.classes_).add_prefix("p_")

    def night(self, model, name, stray, new=0.0):
        kinds = [self.rng.choice(rows, POOL) for rows in (self.known, self.stray, self.new)]
        rows = np.choose(self.rng.choice(3, POOL, p=[1 - stray - new, stray, new]), kinds)
        ids, texts = [f"{name}-{number}" for number in range(POOL)], self.rows["text"].to_numpy()[rows]
        return self.scored(model, rows).assign(id=ids, text=texts, label=self.labels[rows]), dict(
            zip(ids, rows, strict=True)
        )


def retrained(site, traffic, sources):
    """On the export's training rows of the classes that have ten of them, or that the first model has."""
    monitor = open_monitor(site.location)
    rows = exports.labels(monitor.store, monitor.config).query("split == 'train'")
    rows = rows[~rows["novel"] | (rows["label"].map(rows["label"].value_counts()) >= 10)]
    return traffic.model(rows["id"].map(sources).to_numpy(), rows["label"])


def way_back(seed, rounds=1):
    """After each night's run, so many times, the engineer takes a step and the team answers."""
    traffic, sources, candidate, shipped, step = Traffic(seed), {}, None, False, BEFORE + 1
    model = traffic.model()
    with tempfile.TemporaryDirectory() as folder:
        site, file, night = monitor_of(folder, seed), f"{folder}/candidate.parquet", KeptOpen()
        site.write_anchors(1, traffic.night(model, "anchor", 0)[0])
        for number in range(1, step + MOST_NIGHTS):
            pool, own = traffic.night(model, f"night{number}", STEADY, STEP - STEADY if number >= step else 0)
            site.write_pool(number, pool)
            sources |= own
            record = night(folder, day(number))
            if shipped and record.verdict == "ok":
                break
            for _ in range(rounds if number >= step else 1):
                if number >= step and not shipped:
                    night, monitor = KeptOpen(), run_labeling(open_monitor(folder), STEPS)
                    if candidate is None and monitor.store.record().verdict == "breach":
                        _, gathered = run_gather(monitor, STEPS, 30, ())
                        if gathered.topics and not gathered.request:
                            candidate = retrained(site, traffic, sources)
                            ids = [name for name in sources if int(name[5:].split("-")[0]) >= step]
                            traffic.scored(candidate, [sources[name] for name in ids]).assign(
                                id=ids
                            ).to_parquet(file)
                    if candidate is not None and ask(site, file, first=day(step)).verdict == "better":
                        model, shipped = candidate, True
                site.answer_all()
        asked = [
            one
            for one in open_monitor(folder).store.manifest.requests
            if day(step) <= one.opened < day(number)
        ]
    spent = Counter()
    for request in asked:
        spent["alarm" if request.is_alarm else request.purpose] += request.rows
    return spent, number - step, shipped and record.verdict == "ok", len(model.classes_) - 60


def way_row(title, seeds, rounds):
    spent, nights, done, _ = zip(*(way_back(seed, rounds) for seed in seeds), strict=True)
    totals = [one.total() for one in spent]
    return (
        title,
        *(f"{mean(one[kind] for one in spent):.0f}" for kind in KINDS.values()),
        f"{mean(totals):.0f}",
        f"{min(totals):,} to {max(totals):,}",
        *(f"{sum(counted)} of {len(totals)}" for counted in ([total <= TARGET for total in totals], done)),
        f"{median(nights):g}",
    )


def section(figures: Path) -> str:
    trials = [
        trial_row("The better model", "better", range(RUNS), 1),
        trial_row("The worse model", "worse", range(100, 100 + RUNS), 1),
        trial_row("The better model, at 13% novel", "better", range(200, 200 + RUNS), 1, STEP),
        trial_row("Equal models, asked three times", "equal", range(300, 300 + EQUAL_RUNS), 3),
    ]
    header = (
        "Candidate",
        "True change",
        "Runs",
        "Most labels",
        "`better`",
        "`worse`",
        "`undecided`",
        "Missed",
        "Width",
    )
    ways = [
        way_row("One step a day", range(WAYS), 1),
        way_row("All steps in a day", range(100, 100 + WAYS), 6),
    ]
    way_header = (
        "The engineer takes",
        *KINDS,
        "In all",
        "Range",
        f"Within {TARGET}",
        "Back to `ok`",
        "Median nights",
    )
    return f"""## Retraining

### `compare --ask`

A monitor has one simulated night of {5 * POOL:,} rows from one of BANKING77's two models,
at {STEADY:.0%} novel. The candidate is the other. The target is the right verdict in nine runs of ten
within 200 labels, and a verdict for at most 5% of equal models. Those swap the two models' answers
on half of the rows, so they differ as often. Changes and widths are in points of accuracy.

{table(header, trials)}

### From a step to {STEP:.0%} novel, back to `ok`

A logistic model on BANKING77's texts serves {POOL:,} simulated rows a night,
of which {STEADY:.0%} are of stray classes. After {BEFORE} nights, {NEW} more classes come.
A step is one `gather` or one `compare --ask`, after which
a simulated team answers every sheet. The model is trained again when `gather` opens no sheet, and ships
once it is `better`. These are the mean labels from the change to the next `ok`; the target is {TARGET}.

{table(way_header, ways)}

One alarm proves the breach, and another the new model's first `ok`.
Routine sheets cost about as much without a breach. In the runs that did not come back, the model
shipped without some of the new classes, so its novel share stayed near the limit or above it.
"""
