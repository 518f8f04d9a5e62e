"""The demo: a simulated intent classifier is released, meets a new topic, and is retrained."""

import datetime as dt
import logging
from typing import NamedTuple

import numpy as np
import pandas as pd

from cppol.config import Config, Estimates, Labeling
from cppol.config.data import Data
from cppol.config.judge import Judge
from cppol.replay import bank
from cppol.replay.days import Day, Rows
from cppol.replay.run import Replay, RunNight
from cppol.replay.team import Team
from cppol.store.folders import Folder

log = logging.getLogger(__name__)
_INTRO = """\
11 simulated nights of a bank's intent classifier. At most 5% of its traffic may be novel: of a class that
it does not know. cppol asks a simulated team for labels, and has the answers a night later. A simulated
judge, which is no language model, reads the rows first and points out the likely novel ones."""
_POOL, _ANCHORS, _STRAYS = 2000, 1000, 0.005
_CLASSES = {"v1": bank.CLASSES, "v2": bank.CLASSES, "v3": (*bank.CLASSES, bank.NEW_TOPIC)}


class _Chapter(NamedTuple):
    heading: str
    nights: int
    versions: dict[str, float]  # their shares of the traffic
    new_topic: float = 0
    shows_advice: bool = False


_STORY = (
    _Chapter("Version v1 serves. A little of the traffic is about stray topics that it lacks.", 3, {"v1": 1}),
    _Chapter("v2 is released, with the same classes. The labels of v1 still count.", 2, {"v2": 1}),
    _Chapter("Customers begin to ask about crypto, which v2 does not know.", 2, {"v2": 1}, 0.15, True),
    _Chapter("v3 is trained with crypto, and gets 20% as a canary.", 1, {"v2": 0.8, "v3": 0.2}, 0.15),
    _Chapter("v3 takes over. Only its own labels can clear the breach.", 3, {"v3": 1}, 0.15),
)


def run_demo(folder: Folder, run_night: RunNight) -> None:
    config = Config(
        name="demo",
        data=Data(anchor_sampling="known-only", show=("text",)),
        estimates=Estimates(segment="channel"),
        labeling=Labeling(price=0.1),
        judge=Judge(column=bank.JUDGE),
    )
    chapters = _days(config.night_before())
    table = chapters[0][0].table
    assert table is not None
    replay = Replay(folder, table, Team(), run_night=run_night).start(config)
    log.info("%s", _INTRO)
    for chapter, days in zip(_STORY, chapters, strict=True):
        log.info("\n%s", chapter.heading)
        last = replay.run(days).records[-1]
        if chapter.shows_advice:
            log.info("Why: %s\nNext: %s", last.reason, last.next_action)


def _days(last: dt.date) -> list[list[Day]]:
    """Each chapter's. A version brings anchors on its first night."""
    rng, seen, chapters = np.random.default_rng(0), set[str](), list[list[Day]]()
    night = last - dt.timedelta(sum(chapter.nights for chapter in _STORY))

    def rows(version: str, count: float, new: float, strays: float) -> pd.DataFrame:
        labels = bank.draw_labels(rng, round(count), new, strays)
        return bank.served(rng, labels, _CLASSES[version]).assign(model=version)

    for _, nights, versions, new, _ in _STORY:
        chapters.append([])
        for _ in range(nights):
            night += dt.timedelta(1)
            frames = [rows(name, share * _POOL, new, _STRAYS) for name, share in versions.items()]
            frames += [rows(name, _ANCHORS, new, 0) for name in versions if name not in seen]
            seen.update(versions)
            table = bank.as_table(pd.concat(frames, ignore_index=True))
            pool, anchors = rng.permutation(_POOL), np.arange(_POOL, len(table.rows))
            chapters[-1].append(Day(night, str(night), Rows(anchors, anchors), Rows(pool, pool), table))
    return chapters
