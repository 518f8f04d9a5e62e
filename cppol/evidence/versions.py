"""What labels say about each version that serves a night, by its own rows."""

import datetime as dt
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import betainc

from cppol import phrases
from cppol.config import Config
from cppol.errors import DamagedStoreError
from cppol.evidence import delta
from cppol.evidence.intervals import window_share
from cppol.evidence.night import StoredNight
from cppol.evidence.quantities import against
from cppol.evidence.releases import Change
from cppol.evidence.windows import Recent, RuleEvidence
from cppol.records.base import RuleName
from cppol.records.history import Brief
from cppol.records.night import ModelLine, Window, serving
from cppol.records.rules import RULES, limits
from cppol.records.scan import VersionScan
from cppol.scan.stored_pool import StoredPool
from cppol.stats.results import Floats
from cppol.store.store import Store

FEWEST_ANSWERS = 20
_LARGE = 0.1  # a version with this share of a night's rows holds an ok back until it has its answers
_BY_CHANCE = 0.05


@dataclass(frozen=True)
class OwnAnswers:
    """A version's recent answers for one rule. They withhold an ok and size requests, and prove nothing."""

    count: int
    rate: float  # against the rule
    are_few: bool
    are_bad: bool  # a one-sided test puts the rate beyond the limit


def own_answers(recent: Recent, version: VersionScan, rule: RuleName, config: Config) -> OwnAnswers:
    nights, values, masses = _served(recent.nights, version), list[Floats](), list[Floats]()
    for night in nights:
        sample = night.sample(recent.uses_anchors(rule), version.name)
        found = against(rule).values(sample)
        own = (sample.rows["model"] == version.name) & ~np.isnan(found)
        values.append(found[own])
        masses.append(sample.rows["mass"][own])
    value, mass = np.concatenate(values), np.concatenate(masses)
    rows = sum(night.scan.version(version.name).rows for night in nights)
    are_few = RULES[rule].rests_on == "answers" and len(value) < min(FEWEST_ANSWERS, rows)
    if not value.any():
        return OwnAnswers(len(value), 0, are_few, are_bad=False)
    # A binomial test, on as many uniform rows as the weighted ones are worth.
    rate, size = float(np.average(value, weights=mass)), mass.sum() ** 2 / (mass @ mass)
    chance = betainc(rate * size, (1 - rate) * size + 1, RULES[rule].bad(limits(config.policy)[rule]))
    return OwnAnswers(len(value), rate, are_few, bool(chance < _BY_CHANCE))


def with_versions(
    found: RuleEvidence, recent: Recent, rule: RuleName, store: Store, config: Config
) -> RuleEvidence:
    """Adds the versions' own windows, why any holds an ok back, and the breaches that stood before."""
    tonight = recent.tonight
    versions = serving(tonight.scan.models) if RULES[rule].rests_on and recent.has_several_versions else []
    large = [one for one in versions if one.rows >= _LARGE * tonight.scan.rows.pool]
    waits = {
        one.key: _why_wait(recent, one, rule, config) for one in large if RULES[rule].rests_on == "answers"
    }
    return replace(
        found,
        of_versions=[window for one in versions for window in _windows(recent, one, rule, config)],
        waiting={key: why for key, why in waits.items() if why},
        stood=list(_stood(tonight, rule, store, config)),
    )


def lines(recent: Recent, config: Config) -> tuple[ModelLine, ...]:
    """Each version's figures, over the nights of the last window on which it has labels."""

    def figure(version: VersionScan, rule: RuleName) -> Window | None:
        week, quantity = _served(recent.week, version), against(rule).where("model", version.name)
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


def _served(nights: Sequence[StoredNight], version: VersionScan) -> list[StoredNight]:
    return [night for night in nights if any(one.key == version.key for one in night.scan.models)]


def _windows(recent: Recent, version: VersionScan, rule: RuleName, config: Config) -> Iterator[Window]:
    """Its rows of each recent window that had other versions too. Those share the window's δ."""
    quantity = against(rule).where("model", version.name)
    for last in reversed(_served(recent.ends(rule), version)):
        longest = recent.window_to(last.date, rule)
        for whole in [[last], longest][: len(longest)]:
            count = len({one.key for night in whole for one in night.scan.models})
            nights, level = _served(whole, version), delta.of_one_version(config.novel_mass.delta, count)
            samples = [night.sample(recent.uses_anchors(rule), version.name) for night in nights]
            if count > 1 and (share := window_share(samples, quantity, level)):
                yield recent.window(nights, share.turned(RULES[rule].bad), rule, (samples, level), version)


def _why_wait(recent: Recent, version: VersionScan, rule: RuleName, config: Config) -> str:
    answers, kind = own_answers(recent, version, rule, config), RULES[rule]
    share, name = phrases.percent(version.rows / recent.tonight.scan.rows.pool), phrases.version(version.name)
    who = (
        f"{share} of the rows are of {name}"
        if recent.tonight.scan.models[1:]
        else f"Tonight's rows are of {name}"
    )
    if answers.are_few:
        return f"{who}, whose {kind.title} needs {FEWEST_ANSWERS} answers of its own. It has {answers.count}."
    if answers.are_bad:
        about = phrases.percent(kind.bad(answers.rate))
        return (
            f"{who}, whose {phrases.plural(answers.count, 'answer')} put its {kind.title} at about {about}."
        )
    return ""


def _stood(tonight: StoredNight, rule: RuleName, store: Store, config: Config) -> Iterator[Window]:
    """On the last night, and on the last one of each version that serves. A breach never lapses by age."""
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
            if window.model is None:
                yield window.but(superseded=window.superseded or superseded)
                if window.version in seen and len(versions) > 1 and RULES[rule].rests_on:
                    yield window.but(model=versions[window.version].name, superseded=False)
        yield from (
            line.breaches[rule] for line in brief.models if line.key in seen and rule in line.breaches
        )
