"""Two versions that have both served. They saw different rows, so each has only its own figures."""

import datetime as dt

from cppol import phrases
from cppol.compare.figures import Verdict, VersionComparison
from cppol.config import Config
from cppol.errors import InputError
from cppol.evidence import delta
from cppol.store.store import Store
from cppol.summary.periods import model_figures, readable_nights, served

_NIGHTS = 28


def has_served(store: Store, name: str) -> bool:
    return any(line.name == name for brief in store.manifest.briefs() for line in brief.models)


def compare_versions(
    store: Store, config: Config, name: str, first: dt.date | None = None, last: dt.date | None = None
) -> VersionComparison:
    """Against the other version that served last, and most; on their shared nights, if they have any."""
    last = store.record(last).date
    first, notes = first or last - dt.timedelta(_NIGHTS - 1), list[str]()
    briefs = store.manifest.briefs(first, last)
    versions = sorted(served(briefs).values(), key=lambda lines: (max(lines), lines[max(lines)].rows))
    own, others = (
        [lines for lines in versions if (lines[max(lines)].name == name) == is_it] for is_it in (True, False)
    )
    if not own or not others:
        who = "No other version" if own else f"The {phrases.version(name)} has not"
        raise InputError(f"{who} served from {first} to {last}. Give other dates with --from and --to.")
    pair = [others[-1], own[-1]]
    if shared := pair[0].keys() & pair[1].keys():
        pair = [{date: lines[date] for date in sorted(shared)} for lines in pair]
    else:
        notes.append("They served different nights, so a change in the traffic counts too.")
    level = config.novel_mass.model_copy(update={"delta": delta.of_one_of_two(config.novel_mass.delta)})
    halved = config.model_copy(update={"novel_mass": level})
    nights = readable_nights(
        store, halved, [one for one in briefs if one.date in {*pair[0], *pair[1]}], notes
    )
    present, candidate = (model_figures(store, halved, nights, lines) for lines in pair)
    verdict: Verdict = "undecided"
    was, now, other = present.accuracy, candidate.accuracy, phrases.version(present.name)
    reason = f"Their own rows do not tell whether {phrases.version(name)} is more accurate than {other}."
    if was and now and (now.lower > was.upper or now.upper < was.lower):
        verdict, more = ("better", "more") if now.lower > was.upper else ("worse", "less")
        reason = f"The {phrases.version(name)} is {more} accurate on its rows than {other} is on its own."
    else:
        notes.append(
            "For a closer look, score the other version's pools with it, and compare that file with --ask."
        )
    return VersionComparison(
        verdict=verdict, reason=reason, present=present, candidate=candidate, notes=tuple(notes)
    )
