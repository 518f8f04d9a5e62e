"""How the judge has done, by the team's recent answers. These are estimates, and decide nothing."""

from collections.abc import Sequence

import numpy as np

from cppol.config import Config
from cppol.evidence.night import StoredNight
from cppol.evidence.outlook import outlook
from cppol.evidence.sample import Sample
from cppol.evidence.windows import Recent
from cppol.records.cells import GAP, NOVEL_LABEL
from cppol.records.rules import limits
from cppol.records.screening import JudgeFigures, Screening
from cppol.stats.results import Bools, Floats
from cppol.stats.sampling.clocks import masses


def judge_figures(recent: Recent, config: Config) -> JudgeFigures | None:
    """None for a night with no judge. Only the nights that the same judge screened count."""
    if (tonight := recent.tonight.scan.screening) is None:
        return None
    nights = [
        night
        for night in recent.nights
        if (own := night.scan.screening)
        and own.poll
        and tonight.poll
        and own.poll.judge == tonight.poll.judge
    ]
    labels, flagged, mass = np.hstack([np.zeros((3, 0)), *map(_compared, nights)])
    novel = labels == NOVEL_LABEL
    calm = [night for night in nights if not night.sample().risen and _compared(night).size]

    def share(rows: Bools) -> float | None:
        return round(float(np.average(flagged[rows], weights=mass[rows])), 4) if rows.any() else None

    poll = tonight.later_poll or tonight.poll
    return JudgeFigures(
        **tonight.model_dump(exclude={"flagged", "poll"}),
        poll=poll and poll.but(outdated=tonight.polled_rows != recent.tonight.scan.rows_key),
        suspects=len(tonight.flagged),
        novel_labels=int(novel.sum()),
        recall=share(novel),
        known_labels=int((~novel).sum()),
        false_flags=share(~novel),
        labels_saved=_labels_saved(recent, calm, config, share(novel) or 0) if calm else None,
    )


def _compared(night: StoredNight) -> Floats:
    """Of the labeled rows that were drawn while the judge's clock ran: labels, its flags, and masses."""
    sample = night.sample(anchors=False)
    screening, rows = sample.judge, sample.rows
    assert screening is not None
    mass = masses(rows["tick"], rows["weight"], min(screening.until, sample.complete_to) or 1)
    flagged = np.isin(rows["id"], [suspect.id for suspect in screening.flagged if suspect.new])
    compared = (rows["tick"] <= screening.until) & (rows["label"] != GAP)
    return np.array([rows["label"], flagged, mass], np.float64)[:, compared]


def _labels_saved(recent: Recent, nights: list[StoredNight], config: Config, recall: float) -> float:
    """The forecast for these same answers by the score or uniformly, whichever is less, less the judge's."""

    def nightly(samples: Sequence[Sample], judge: Screening | None = None) -> float:
        found = (outlook(rule, config, samples, recent.tonight.anchors, judge=judge) for rule in rules)
        return max(min(one.nightly(config), config.labeling.monthly_budget / 31) for one in found)

    rules, judged, by_score = limits(config.policy), [night.sample(anchors=False) for night in nights], []
    for night, sample in zip(nights, judged, strict=True):  # a sample is its night's first candidates
        weights = night.stored.candidates["score_weight"].to_numpy()
        by_score.append(sample.with_rows(weight=weights[: len(sample.rows["weight"])]))
    uniform = [sample.with_rows(weight=np.ones(len(sample.rows["weight"]))) for sample in judged]
    # The forecast expects much of a judge, which counts here only if the answers bear it out.
    with_it = nightly(judged, nights[-1].scan.screening if recall >= 0.5 else None)
    return round(min(nightly(by_score), nightly(uniform)) - with_it, 1)
