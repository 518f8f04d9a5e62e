"""What labels say about each version that serves a night, by its own rows."""

import datetime as dt
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import scipy

from cppol import phrases
from cppol.config import Config
from cppol.errors import DamagedStoreError
from cppol.evidence import delta
from cppol.evidence.intervals import window_share
from cppol.evidence.night import StoredNight
from cppol.evidence.quantities import against
from cppol.evidence.releases import Change
from cppol.evidence.windows import Recent, RuleEvidence
from cppol.phrases import listed
from cppol.records.base import RuleName
from cppol.records.cells import GAP
from cppol.records.history import Brief
from cppol.records.night import ModelLine, Window, serving
from cppol.records.rules import RULES, limits
from cppol.records.scan import VersionScan
from cppol.scan.stored_pool import StoredPool
from cppol.stats.results import Floats, Ints
from cppol.store.store import Store

LISTED_CHECK = "the model has every listed class"
FEWEST_ANSWERS = 20
_LARGE = 0.1  # a version with this share of a night's rows holds an ok back until it has its answers
_BY_CHANCE = 0.05
_FEWEST_ROWS = 5  # against a rule. One stray row of a tiny version is certain, but no breach of the model
_UNPREDICTED_BY_CHANCE = 0.002
_SELDOM, _DUE = 0.2, 7  # predictions for each true row of a class; and so many expected, with none seen


@dataclass(frozen=True)
class OwnAnswers:
    """A version's recent answers for one rule. They withhold an ok and size requests, and prove nothing."""

    count: int
    rate: float  # against the rule
    are_few: bool
    are_bad: bool  # a one-sided test puts the rate beyond the limit


def own_answers(
    recent: Recent,
    versions: Sequence[VersionScan],
    rule: RuleName,
    config: Config,
    *,
    week: bool = False,
) -> OwnAnswers:
    """Of these versions together. With `week`, only on the nights of the last window."""
    values, masses, rows = [np.zeros(0)], [np.zeros(0)], 0
    for version in versions:
        for night in served_by(recent.week if week else recent.nights, version):
            sample = night.sample(recent.uses_anchors(rule), version.name)
            found = against(rule).values(sample)
            own = (sample.rows["model"] == version.name) & ~np.isnan(found)
            values.append(found[own])
            masses.append(sample.rows["mass"][own])
            rows += night.scan.version(version.name).rows
    value, mass = np.concatenate(values), np.concatenate(masses)
    are_few = RULES[rule].rests_on == "answers" and len(value) < min(FEWEST_ANSWERS, rows)
    if not value.any():
        return OwnAnswers(len(value), 0, are_few, are_bad=False)
    # The size is that of the uniform rows which the weighted ones are worth.
    rate, size = float(np.average(value, weights=mass)), mass.sum() ** 2 / (mass @ mass)
    chance = chance_of_as_many(rate, size, RULES[rule].bad(limits(config.policy)[rule]))
    return OwnAnswers(len(value), rate, are_few, chance < _BY_CHANCE)


def chance_of_as_many(rate: float, rows: float, true_rate: float) -> float:
    """A one-sided binomial test, for counts that need not be whole."""
    return float(scipy.special.betainc(rate * rows, (1 - rate) * rows + 1, true_rate)) if rate * rows else 1.0


def with_versions(
    found: RuleEvidence, recent: Recent, rule: RuleName, store: Store, config: Config
) -> RuleEvidence:
    """Adds the versions' own windows, why any holds an ok back, and the breaches that stood before."""
    tonight = recent.tonight
    versions = serving(tonight.scan.models) if RULES[rule].rests_on and recent.has_several_versions else []
    waits = dict(_waits(recent, rule, config)) if versions and RULES[rule].rests_on == "answers" else {}
    if RULES[rule].rests_on == "classes" and (why := _missing_classes(recent, config)):
        waits["classes"] = why
    return replace(
        found,
        of_versions=[window for one in versions for window in _windows(recent, one, rule, config)],
        waiting=waits,
        stood=list(_stood(recent, rule, store, config)),
    )


def lines(recent: Recent, config: Config) -> tuple[ModelLine, ...]:
    """Each version's figures, over the nights of the last window on which it has labels."""

    def figure(version: VersionScan, rule: RuleName) -> Window | None:
        week, quantity = served_by(recent.week, version), against(rule).where("model", version.name)
        nights = [night for night in week if night.sample(True, version.name).labels_of(version.name)]
        samples = [night.sample(True, version.name) for night in nights]
        if not (share := nights and window_share(samples, quantity, config.novel_mass.delta)):
            return None
        return recent.window(
            nights, share.turned(RULES[rule].bad), rule, (samples, config.novel_mass.delta), version
        )

    return tuple(
        one.line.but(novel_mass=figure(one, "novel_mass"), accuracy=figure(one, "accuracy"))
        for one in recent.tonight.scan.models
    )


def served_by(nights: Sequence[StoredNight], version: VersionScan) -> list[StoredNight]:
    return [night for night in nights if any(one.key == version.key for one in night.scan.models)]


def _windows(recent: Recent, version: VersionScan, rule: RuleName, config: Config) -> Iterator[Window]:
    """Its rows of each recent window that had other versions too. Those share the window's δ."""
    quantity = against(rule).where("model", version.name)
    for last in reversed(served_by(recent.ends(rule), version)):
        longest = recent.window_to(last.date, rule)
        for whole in [[last], longest][: len(longest)]:
            count = len({one.key for night in whole for one in night.scan.models})
            nights, level = served_by(whole, version), delta.of_one_version(config.novel_mass.delta, count)
            samples = [night.sample(recent.uses_anchors(rule), version.name) for night in nights]
            if count > 1 and (share := window_share(samples, quantity, level)):
                if (
                    share.lower * sum(night.scan.version(version.name).rows for night in nights)
                    < _FEWEST_ROWS
                ):
                    share = replace(share, lower=0.0)
                yield recent.window(nights, share.turned(RULES[rule].bad), rule, (samples, level), version)


def _waits(recent: Recent, rule: RuleName, config: Config) -> Iterator[tuple[str, str]]:
    """Why a version holds an ok back, by its key. The small ones count together."""
    models, kind, large = recent.tonight.scan.models, RULES[rule], _LARGE * recent.tonight.scan.rows.pool
    small = [one for one in models if one.rows < large]
    unheard = [one for one in small if not own_answers(recent, [one], rule, config).count]
    for group in [*([one] for one in models if one.rows >= large), small, unheard]:
        if (rows := sum(one.rows for one in group)) < large:
            continue
        answers, key = own_answers(recent, group, rule, config), "several" if group[1:] else group[0].key
        share = phrases.percent(rows / recent.tonight.scan.rows.pool)
        who = f"{len(group)} small versions" if group[1:] else phrases.version(group[0].name)
        who = f"{share} of the rows are of {who}" if models[1:] else f"Tonight's rows are of {who}"
        if answers.are_few:
            yield key, f"{who}, whose {kind.title} needs {FEWEST_ANSWERS} answers. There are {answers.count}."
        elif answers.are_bad:
            about, count = phrases.percent(kind.bad(answers.rate)), phrases.plural(answers.count, "answer")
            yield key, f"{who}, whose {count} put the {kind.title} at about {about}."


def _missing_classes(recent: Recent, config: Config) -> str:
    """Why the model may lack classes that the config lists for a partial log, as after an unnamed rollback.

    Their rows would be novel, and yet count as known.
    """
    tonight = recent.tonight
    if tonight.scan.logged is None or LISTED_CHECK in config.data.vouch:
        return ""
    # The versions are also tried apart and added up, since a canary's predictions hide what the others lack.
    for group in [None], serving(tonight.scan.models) if tonight.scan.models[1:] else []:
        parts = [(_lacked(recent, one), one) for one in group]
        if (total := sum(part.sum() for part, _ in parts)) > config.policy.max_novel_mass / 2:
            most, version = max(parts, key=lambda pair: pair[0].sum())
            who = phrases.version(version.name) if version else "the model"
            names = most[most > 0].sort_values(ascending=False).index
            return (
                f"Recent answers put about {phrases.percent(total)} of traffic in classes "
                f"that {who} may lack: no row of this night is predicted as {listed(names, most=3)}. "
                "Take any that it lacks out of its list of classes; or else add "
                f'"{LISTED_CHECK}" to data.vouch.'
            )
    return ""


def _lacked(recent: Recent, version: VersionScan | None) -> "pd.Series[float]":
    """The share of all traffic in each class that a version, or the model as a whole, seems to lack."""
    counts, answers, own = [], [], []
    for night in reversed(recent.nights):
        cells, rows, names = night.cells, night.sample().rows, dict(enumerate(night.scan.classes))
        mass, answered = pd.Series(rows["mass"], rows["label"]).rename(names), rows["label"] != GAP
        answers.append(mass[answered])
        if version:
            cells = cells[cells["model"] == version.name]
            own.append(mass[answered & (rows["model"] == version.name)])
        counts.append(cells.groupby("predicted")["rows"].sum().rename(names))
    classes = list((version or recent.tonight.scan).classes)
    predictions = np.array([one.reindex(classes, fill_value=0) for one in counts])
    found = [np.zeros(len(classes))]
    # A new version has few answers of its own, and one that serves other topics is unlike the rest.
    for mass in map(pd.concat, filter(None, [answers, own])):
        if len(mass):
            sums: Floats = mass.groupby(level=0, sort=False).sum().reindex(classes, fill_value=0).to_numpy()
            found.append(unpredicted(predictions, sums / mass.sum(), mass.sum() ** 2 / (mass**2).sum()))
    served = version.rows / recent.tonight.scan.rows.pool if version else 1
    return pd.Series(served * max(found, key=np.sum), classes)


def unpredicted(predictions: Ints, shares: Floats, answers: float) -> Floats:
    """The answers' `shares` in classes that go unpredicted, less what chance explains.

    `predictions` counts each class on each night, the newest first. Every run of nights up to tonight is
    tried, since small nights show a loss only together. By chance, unpredicted classes have about the share
    of the rows whose class is predicted just once (Good-Turing).
    """
    most = np.zeros(len(shares))
    for nights in range(1, len(predictions) + 1):
        since, before = predictions[:nights].sum(0), predictions[nights:].sum(0)
        rows, rate = since.sum(), before / max(before.sum(), 1)
        # A class that the model had, and seldom predicted, is missed only once its own rate makes it due.
        is_seldom = (rate > 0) & (rate < _SELDOM * shares) & (rate * rows < _DUE)
        missed = shares * ((since == 0) & ~is_seldom)
        once, size = (since == 1).sum(), min(answers, rows)
        if missed.sum() * rows > once + most.sum() * rows:
            both = missed.sum() * size + once
            if chance_of_as_many(1 - once / both, both, size / (size + rows)) < _UNPREDICTED_BY_CHANCE:
                most = missed * (1 - once / rows / missed.sum())
    return most


def _stood(recent: Recent, rule: RuleName, store: Store, config: Config) -> Iterator[Window]:
    """On the last night, and on the last one of each version that serves. A breach never lapses by age."""
    tonight = recent.tonight
    versions = {one.key: one for one in serving(tonight.scan.models)}
    unseen, briefs = set(versions), list[tuple[Brief, set[str]]]()
    for brief in reversed(store.manifest.briefs(last=tonight.date - dt.timedelta(1))):
        if (seen := unseen & {line.key for line in serving(brief.models)}) or not briefs:
            briefs.append((brief, seen))
        if not (unseen := unseen - seen):
            break
    for brief, seen in briefs:
        superseded = False
        with suppress(DamagedStoreError):
            superseded = Change(StoredPool.of(store, brief.date).scan, tonight.scan, config).supersedes(rule)
        for window in filter(None, (brief.windows.get(rule), brief.uncleared.get(rule))):
            # One that was read for another version is no breach of its nights' own.
            if window.model is None and not (superseded and window.read_for is not None):
                yield window.but(superseded=window.superseded or superseded)
                if window.version in seen and recent.has_several_versions and RULES[rule].rests_on:
                    yield window.but(model=versions[window.version].name, superseded=False)
        yield from (
            line.breaches[rule] for line in brief.models if line.key in seen and rule in line.breaches
        )
