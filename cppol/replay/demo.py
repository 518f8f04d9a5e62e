"""The demo: a simulated intent classifier that meets two new topics, and is retrained."""

import datetime as dt
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import softmax

from cppol.config import Config, Estimates, Labeling
from cppol.config.data import Data
from cppol.config.judge import Judge
from cppol.records.cells import NOVEL_LABEL
from cppol.replay.days import Table
from cppol.replay.run import Replay, RunNight
from cppol.replay.team import Team
from cppol.replay.traffic import Story, simulated_days
from cppol.store.folders import Folder

INTRO = """\
14 simulated nights of an intent classifier, with a simulated labeling team. The limit is 5% novel traffic.
Nights 1 to 3 are quiet. On nights 4 and 5 a hard known class surges. On night 8 two rare topics grow large.
On night 12 a model that has learned them takes over. A simulated judge, which is no language model, reads
the rows first and chooses some for the team."""
_FIRST_MODEL = Story(
    nights=11,
    pool=6000,
    anchors=60,
    first_anchors=3000,
    novel_mass={1: 0.01, 8: 0.1, 9: 0.14},
    surge={4: 0.3, 6: 0},
)
_RETRAINED = Story(nights=3, pool=6000, anchors=60, first_anchors=1000, novel_mass={1: 0.005}, seed=1)
_KNOWN = {
    "balance": ("How much is in my account?", "What is my balance?"),
    "card_delivery": ("My new card has not come yet", "When will my card arrive?"),
    "card_lost": ("I can't find my card", "My card was stolen"),
    "fees": ("What is this charge for?", "Why did I pay a fee?"),
    "login": ("I can't get into the app", "I forgot my password"),
    "refund": ("I want my money back for this order", "Where is my refund?"),
    "statement": ("Send me last month's statement", "I need a statement for my taxes"),
    "transfer": ("Move money to my savings", "Send 50 to my sister"),
}
_NEW = {
    "crypto": ("Can I buy bitcoin here?", "How do I sell my bitcoin?", "Is there a wallet for ethereum?"),
    "travel_insurance": ("Am I covered abroad?", "Does the insurance cover lost luggage?"),
}
_STILL_NEW = {"mortgage": ("What are your mortgage rates?", "Can I get a home loan?")}
_JUDGE, _MISSES, _DOUBTS = "simulated_judge", 0.08, 0.01


def run_demo(folder: Folder, run_night: RunNight) -> None:
    config = Config(
        name="demo",
        data=Data(anchor_sampling="random", show=("text",)),
        estimates=Estimates(segment="channel"),
        labeling=Labeling(price=0.1),
        judge=Judge(column=_JUDGE),
    )
    last, table = config.night_before(), demo_table()
    replay = Replay(folder, table, Team(), run_night=run_night).start(config)
    replay.run(simulated_days(table, _FIRST_MODEL, True, last - dt.timedelta(_RETRAINED.nights)))
    table = demo_table(retrained=True)
    days = simulated_days(table, _RETRAINED, True, last)
    replay.run(replace(day, table=table) for day in days)


def demo_table(rows: int = 20_000, retrained: bool = False) -> Table:
    """The model finds `fees` hard, and has never seen the new classes."""
    known, new = (_KNOWN | _NEW, _STILL_NEW) if retrained else (_KNOWN, _NEW)
    rng, classes, names = np.random.default_rng(0), tuple(sorted(known)), np.array([*sorted(known), *new])
    shares = [0.8 / len(known)] * len(known) + ([0.2] if retrained else [0.15, 0.05])
    truth = rng.choice(len(names), rows, p=shares)
    seen = truth < len(classes)
    logits = rng.normal(size=(rows, len(classes)))
    logits[seen, truth[seen]] += rng.normal(np.where(names[truth[seen]] == "fees", 3.8, 5.5) - retrained, 1)
    frame = pd.DataFrame(
        softmax(logits, axis=1).astype(np.float32), columns=[f"p_{name}" for name in classes]
    )
    frame = frame.assign(
        label=names[truth], channel=rng.choice(["app", "email", "phone"], rows, p=[0.6, 0.3, 0.1])
    )
    messages = known | new
    frame["text"] = [messages[name][at % len(messages[name])] for at, name in enumerate(frame["label"])]
    luck = rng.random(rows)
    frame[_JUDGE] = frame["label"].mask(~seen & (luck < _MISSES), "fees").mask(luck > 1 - _DOUBTS, "?")
    return Table(frame, classes, np.where(seen, truth, NOVEL_LABEL), said=(_JUDGE,))
