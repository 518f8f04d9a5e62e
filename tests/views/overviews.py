"""Simulated histories for the report to draw. The figures are plausible, not computed by cppol."""

import datetime as dt

import numpy as np

from cppol.records.ledger import Request
from cppol.views.contents import Budget, Overview
from cppol.views.night import NightView
from tests.views.records import record

START = dt.date(2026, 3, 1)


def day(number):
    return START + dt.timedelta(days=number)


def request(number, status="settled", purpose="audit", **changes):
    date = day(number)
    return Request(
        id=f"{date}-{purpose}",
        purpose=purpose,
        night=date,
        opened=date,
        model="v1",
        rows=400,
        charged=400,
        sheet=f"requests/{date}-{purpose}.csv",
        why="To settle whether the novel mass is within its limit.",
        body="results/request.json",
        status=status,
        answered=120 if status == "open" else 400,
        closed=None if status == "open" else day(number + 1),
    ).but(**changes)


def overview(records, requests=(), late=0):
    """The morning after the newest night, or `late` mornings later."""
    due = (records[-1].date if records else START) + dt.timedelta(days=late)
    return Overview(
        name="support-intents",
        timezone="UTC",
        drawn=dt.datetime.combine(due + dt.timedelta(days=1), dt.time(2, 5), dt.UTC),
        expires=dt.datetime.combine(due + dt.timedelta(days=2), dt.time(2), dt.UTC),
        due=due,
        nights=tuple(map(NightView.of_record, records)),
        newest=records[-1] if records else None,
        requests=tuple(requests),
        budget=Budget(month=f"{due:%Y-%m}", limit=5000, spent=400 * min(len(requests), 5)),
    )


def story(nights=30, late=0):
    """Quiet, a surge of a known class, then a new class that an audit proves to be a breach."""
    audited, records = (0, 6, 12, 18, 26, 29), []
    for number in range(nights):
        surge, novel = 11 <= number <= 14, 0.012 + 0.016 * max(0, number - 22)
        settled = max(night for night in audited if night <= number)
        records.append(
            record(
                day(number),
                novel,
                bound=0.055 if surge else max(0, 0.75 * novel - 0.012),
                labels=400 if number in audited else 0,
                carried=day(settled) if number not in (*audited, 11, 24, 25) else None,
                verdict="undecided" if number in (11, 24, 25) else "breach" if number > 25 else "ok",
            )
        )
    requests = [request(number) for number in audited if number < nights]
    if nights > 26:
        requests.append(request(26, "open", "discovery", why="To learn the new classes' names."))
    return overview(records, requests, late)


def first_night():
    return overview([record(START, 0.02, bound=0, labels=0, verdict="undecided")], [request(0, "open")])


def year(nights=365, **shape):
    """Random anchors each night, gaps, two changes of model, and a limit that tightens."""
    random, records = np.random.default_rng(0), []
    for number in range(nights):
        if number < nights - 1 and (100 <= number < 112 or number % 47 == 30):
            continue
        novel = max(0.002, 0.008 + 0.08 * (number % 140 / 140) ** 3 + random.normal(0, 0.004))
        night = record(
            day(number),
            novel,
            bound=max(0, 0.7 * novel - 0.01),
            labels=600,
            limit=0.06 if number < 200 else 0.05,
            model=f"v{1 + number // 140}",
            **(shape if number == nights - 1 else {}),
        )
        records.append(night)
    return overview(records, [request(number) for number in range(5, nights, 23)])


def crowded(nights=365, name=lambda kind, number: f"{kind}/{'very_long_name_' * 20}{number}"):
    """The most that a monitor can hold: 1,000 classes in each of 100 segments, and much gone wrong."""
    full = year(nights, classes=[name("class", number) for number in range(1000)])
    night = full.newest
    segment = next(iter(night.estimates.segments.values()))
    metrics = {name("metric", number): night.estimates.metrics["handling_seconds"] for number in range(40)}
    segment = segment.but(class_shares=night.estimates.class_shares, metrics=metrics)
    segments = {name("segment", number): segment for number in range(100)}
    groups = tuple(night.gathering["predicted"][0].but(name=text) for text in list(segments)[:20])
    texts = [name("text", number) for number in range(200)]
    night = night.but(
        estimates=night.estimates.but(segments=segments, metrics=metrics),
        gathering={**night.gathering, "segment": groups},
        checks=tuple(night.checks[0].but(name=t, detail=t, passed=i % 2 == 0) for i, t in enumerate(texts)),
        rejected=tuple(night.rejected[0].but(file=t, reason=t, examples=(t,) * 10) for t in texts),
        warnings=tuple(texts),
    )
    requests = [request(n, ("open", "expired")[n % 2], why=texts[0], overdue=True) for n in range(nights)]
    return full.but(newest=night, requests=tuple(requests))


def named(text):
    """A history with `text` in each place that holds a user's words, each followed by the place's name."""
    full = year(3, classes=[f"{text} class"])
    night, estimates = full.newest, full.newest.estimates
    segment, metric = next(iter(estimates.segments.values())), estimates.metrics["handling_seconds"]
    group, model = night.gathering["predicted"][0], night.model.but(name=f"{text} model", key="new")
    night = night.but(
        model=model,
        reason=f"{text} reason",
        next_action=f"{text} action",
        rules={name: rule.but(reason=f"{text} rule") for name, rule in night.rules.items()},
        estimates=estimates.but(
            metrics={f"{text} metric": metric.but(about=f"{text} about", note=f"{text} note")},
            segments={f"{text} segment": segment.but(metrics={f"{text} segment-metric": metric})},
            epoch={f"metric:{text} epoch": metric},
        ),
        gathering={
            "predicted": (group.but(name=f"{text} predicted"),),
            "segment": (group.but(name=f"{text} group"),),
        },
        coverage_floor=night.coverage_floor.but(assumptions=(f"{text} assumption",)),
        scores=night.scores.but(name=f"{text} score"),
        checks=(night.checks[0].but(name=f"{text} check", detail=f"{text} detail", passed=False),),
        rejected=(
            night.rejected[0].but(file=f"{text} file", reason=f"{text} cause", examples=(f"{text} id",)),
        ),
        warnings=(f"{text} warning",),
    )
    return full.but(
        name=f"{text} monitor",
        newest=night,
        nights=(*full.nights[:-1], NightView.of_record(night)),
        requests=(request(1, "open", sheet=f"{text} sheet", why=f"{text} why"),),
    )


PLACES = (
    "class model reason action rule metric about note segment segment-metric epoch predicted group "
    "assumption score check detail file cause id warning monitor sheet why"
)
