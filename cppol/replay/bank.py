"""A simulated bank: its customers' messages, an intent classifier's outputs, and a judge's answers."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import softmax

from cppol.records.cells import NOVEL_LABEL
from cppol.replay.days import Table

NEW_TOPIC, JUDGE = "crypto", "simulated_judge"
# A message is an opening, one of its topic's questions about one of its things, and an ending.
_KNOWN = {
    "balance": ("How much is in {}?|What is left in {}?", "my account|my savings|our joint account"),
    "card_delivery": ("When will {} arrive?|I am still waiting for {}.", "my new card|the spare card"),
    "card_lost": ("I lost my card {}.|My card was stolen {}.", "on the train|last night|at the gym"),
    "fees": ("Why did I pay {}?|Can you waive {}?", "the monthly fee|this charge|the overdraft fee"),
    "login": ("I forgot my {}.|The app rejects my {}.", "password|passcode|user name"),
    "refund": ("Where is my refund for {}?|I want my money back for {}.", "the shoes|my order|a flight"),
    "statement": ("Send me the statement for {}.|I need a statement for {}.", "March|last year|my taxes"),
    "transfer": ("Send 50 to {}.|My transfer to {} is late.", "my sister|my landlord|my savings"),
}
_CRYPTO = ("Can I buy {} here?|How do I sell my {}?|Is there a wallet for {}?", "bitcoin|ethereum|crypto")
_STRAYS = {  # the commonest first
    "mortgage": "What are your mortgage rates?",
    "travel_insurance": "Does the insurance cover lost luggage?",
    "opening_hours": "Is the branch open on Saturdays?",
    "cheque": "How do I pay in a cheque?",
    "student_account": "Do you have an account for students?",
    "job_application": "Are you hiring?",
    "gift_card": "Do you sell gift cards?",
    "pension": "Can I move my pension to you?",
    "bereavement": "My father died, and had an account with you.",
    "safe_deposit": "Can I rent a safe deposit box?",
    "coins": "Where can I change a jar of coins?",
    "sponsorship": "Would you sponsor our football team?",
}
_TOPICS = _KNOWN | {NEW_TOPIC: _CRYPTO} | {name: (text, "") for name, text in _STRAYS.items()}
_OPENINGS, _ENDINGS = ("", "", "Hi. ", "Hello! ", "Good morning. "), ("", "", " Thanks.", " Please help.")
_JUDGE_MISSES, _JUDGE_DOUBTS = 0.08, 0.01
CLASSES = tuple(_KNOWN)


def draw_labels(rng: np.random.Generator, rows: int, new: float, strays: float) -> list[str]:
    """With exactly these shares of the new topic and of the stray ones."""
    weights = 1 / np.arange(1, len(_STRAYS) + 1)
    novel = [NEW_TOPIC] * round(rows * new)
    novel += list(rng.choice(list(_STRAYS), round(rows * strays), p=weights / weights.sum()))
    return list(map(str, rng.permutation([*novel, *rng.choice(CLASSES, rows - len(novel))])))


def served(rng: np.random.Generator, labels: Sequence[str], classes: Sequence[str]) -> pd.DataFrame:
    """Rows as a model with these classes logs them. It finds `fees` hard."""
    rows, luck = pd.DataFrame({"label": labels}), rng.random(len(labels))
    lift = rng.normal(np.where(rows["label"] == "fees", 3.8, 5.5))
    logits = rng.normal(size=(len(rows), len(classes))) + lift[:, None] * np.equal.outer(labels, classes)
    rows[[f"p_{name}" for name in classes]] = softmax(logits, axis=1).astype(np.float32)
    rows["channel"] = rng.choice(["app", "email", "phone"], len(rows), p=[0.6, 0.3, 0.1])
    rows["text"] = list(map(_message, labels, rng.integers(10**6, size=(len(rows), 4)).tolist()))
    missed = ~rows["label"].isin(classes) & (luck < _JUDGE_MISSES)
    rows[JUDGE] = rows["label"].mask(missed, "fees").mask(luck > 1 - _JUDGE_DOUBTS, "?")
    return rows


def as_table(rows: pd.DataFrame) -> Table:
    """A row is novel if its own version has no output for its label."""
    outputs = rows.filter(regex="^p_").rename(columns=lambda name: name[2:])
    places = outputs.columns.get_indexer(pd.Index(rows["label"]))
    known = (places >= 0) & outputs.notna().to_numpy()[np.arange(len(rows)), places]
    return Table(rows, tuple(outputs.columns), np.where(known, places, NOVEL_LABEL), said=(JUDGE,))


def _message(topic: str, picks: Sequence[int]) -> str:
    parts = _OPENINGS, *(choices.split("|") for choices in _TOPICS[topic]), _ENDINGS
    opening, question, thing, ending = (one[at % len(one)] for one, at in zip(parts, picks, strict=True))
    return opening + question.format(thing) + ending
