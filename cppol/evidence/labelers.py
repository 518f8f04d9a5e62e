"""How far the team's answers can be believed: its track record, its errors, and what holds a verdict back."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from cppol import phrases
from cppol.config import Config, Labeling
from cppol.evidence import delta
from cppol.evidence.intervals import window_share
from cppol.evidence.night import StoredNight
from cppol.evidence.quantities import Quantity, against
from cppol.evidence.sample import Sample
from cppol.labels.table import Label
from cppol.quality.agreement import AGREEMENT_CHECK, agree_by_chance
from cppol.quality.trust import KNOWN_CHECK, PREDICTION_CHECK
from cppol.records.cells import GAP, NO_CLASS, NOVEL_LABEL, SOME_CLASS
from cppol.records.labelers import FOUND, MISSED, SPOTTED, TrackRecord
from cppol.store.store import Store

_FEWEST = 20  # answers that say anything of their mix
_LOST_FOR_EACH_HELD = 3
_COSTLY_GAPS = 0.2  # as a share of the limit


def track_record(store: Store, night: StoredNight) -> TrackRecord:
    previous, labels = store.manifest.previous(night.date), night.labels
    said = [label for sheet in labels.sheets if sheet.request.night == night.date for label in sheet.known]
    novel = [row for row in labels.rows.values() if row.label == NOVEL_LABEL]
    counted = [answer for answer in said if answer.label != GAP or labels.sets_unclear_aside]
    return (previous.team if previous else TrackRecord()).then(
        bool(novel) or NOVEL_LABEL in list(night.fair_anchors.get("label", ())),
        "".join(FOUND if answer.label == NOVEL_LABEL else MISSED for answer in counted),
        "".join(_outcome(row) for row in novel if row.confirmed),
    )


def _outcome(row: Label) -> str:
    first, second, *_ = (one.label == NOVEL_LABEL for one in row.opinions if one.label != GAP)
    return SPOTTED if not first else FOUND if second else MISSED


def errors_in_words(declared: Labeling, allowed: Labeling) -> str:
    missed, false = allowed.miss_rate, allowed.false_novel_rate
    measured = " (as measured)" if missed != declared.miss_rate else ""
    said = [f"miss {phrases.limit(missed)} of novel rows{measured}"] if missed else []
    said += [f"call {phrases.limit(false)} of known rows novel"] if false else []
    return f"This allows for labelers who {', and '.join(said)}." if said else ""


def least_after_slips(samples: Sequence[Sample], level: float, every: Quantity, labeling: Labeling) -> float:
    """A lower bound on the share that is truly against a rule, for a team that wrongly marks some rows.

    Any answer has all of the false rate in it, and a confirmed one hardly any. Each bound gets half of δ.
    """
    least = 0.0

    def confirmed(sample: Sample) -> np.ndarray:
        values = every.values(sample)
        return np.where((values == 1) & ~sample.rows["confirmed"], np.nan, values)

    for quantity, false in (
        (every, labeling.false_marks),
        (replace(every, values=confirmed), labeling.false_confirmations),
    ):
        if share := window_share(samples, quantity, delta.of_one_of_two(level)):
            least = max(least, (share.lower - false) / (1 - false))
    return least


def guessed(nights: Sequence[StoredNight], config: Config) -> set[StoredNight]:
    """The nights whose answers, alone or together, agree with the model no better than chance.

    So do true labels for a model that has collapsed. They may therefore prove a breach, but no ok.
    """

    def by_chance(some: Sequence[StoredNight]) -> bool:
        labels, predicted, doubt = (
            np.concatenate([night.sample(anchors=False).rows[name] for night in some])
            for name in ("label", "predicted", "prediction")
        )
        known = labels >= 0
        return agree_by_chance(labels[known], predicted[known], 1 - doubt[known])

    if AGREEMENT_CHECK in config.data.vouch:
        return set()
    return set(nights) if by_chance(nights) else {night for night in nights if by_chance([night])}


def never_differ(nights: Sequence[StoredNight], config: Config) -> bool:
    """Whether there are labels, and each is what a copy of the model's predictions would give.

    For an accurate model it takes hundreds to prove them copies. So they prove no ok until one differs.
    """
    samples = [night.sample() for night in nights]
    if PREDICTION_CHECK in config.data.vouch or not any(sample.labels for sample in samples):
        return False
    for sample in samples:
        label, predicted = sample.rows["label"], sample.rows["predicted"]
        caught = np.isin(label, NO_CLASS) & np.isin(predicted, sample.catch_all)
        if ((label != GAP) & (label != predicted) & ~caught).any():
            return False
    return True


def overturned(nights: Sequence[StoredNight], config: Config) -> int:
    """The novel answers that later ones took back, if slips cannot explain them and hardly any held.

    Whoever gives the second opinions may then be unable to say "new", so these nights prove no ok.
    """
    usual = config.labeling.false_novel_rate + config.policy.max_novel_mass / 2
    for some in (nights, nights[-config.policy.window_days :]):
        first, label, gap, confirmed, mass, opinions = (
            np.concatenate([night.sample(anchors=False).rows[name] for night in some])
            for name in ("first", "label", "gap", "confirmed", "mass", "opinions")
        )
        lost = (first == NOVEL_LABEL) & (label != NOVEL_LABEL) & ((label != GAP) | (gap == SOME_CLASS))
        held = (confirmed & (label == NOVEL_LABEL)).sum()
        if lost.sum() > _LOST_FOR_EACH_HELD * (held + 1) and mass @ lost > usual * mass[opinions > 0].sum():
            return int(lost.sum())
    return 0


def obstacles(nights: Sequence[StoredNight], config: Config) -> Iterator[str]:
    """What is amiss with these nights' answers, each with its remedy."""
    if refusals := list(dict.fromkeys(refusal for night in nights for refusal in night.labels.refusals)):
        yield refusals[-1]
        if earlier := len(refusals) - 1:
            yield f"Answers in {phrases.plural(earlier, 'earlier file')} do not count either."
    if guessed(nights, config):
        yield (
            "Recent answers agree with the model no better than chance, so they prove no ok. See that each "
            f'label is beside its own row, or add "{AGREEMENT_CHECK}" to data.vouch.'
        )
    if never_differ(nights, config):
        yield (
            "Every recent label is the model's own prediction, so they prove no ok until one differs. "
            f'If the model is almost never wrong, add "{PREDICTION_CHECK}" to data.vouch.'
        )
    if lost := overturned(nights, config):
        yield (
            f"Second opinions took back {lost:,} novel answers and upheld hardly any, so they prove no ok. "
            "See that whoever gives them can name a new class; or, if those were slips, set "
            "labeling.false_novel_rate."
        )
    samples = [night.sample(anchors=False) for night in nights]
    values = np.concatenate([against("novel_mass").values(one)[one.rows["opinions"] > 0] for one in samples])
    if len(values) < _FEWEST:
        return
    if (values == 1).mean() > 0.5 and KNOWN_CHECK not in config.data.vouch:
        yield "Most answers name no class. If the team has other names for them, add labeling.aliases."
    gaps = int(np.isnan(values).sum())
    if gaps >= max(2, _COSTLY_GAPS * config.policy.max_novel_mass * len(values)):
        yield f"{gaps:,} of {len(values):,} recent rows have no usable answer, and each counts as if novel."
        if lasting := unanswerable(nights, config):
            yield (
                f"{lasting:,} of them stayed `?` when asked again. If nobody can answer such rows, and they "
                "are no new topic, set policy.max_unclear to the share that you accept, such as 0.1."
            )
        elif config.policy.max_unclear is None:
            yield "They are asked again, and policy.max_unclear can set aside those that nobody can answer."


def unanswerable(nights: Sequence[StoredNight], config: Config) -> int:
    """The rows that `policy.max_unclear` would set aside, if it is not set and they are enough to matter."""
    asked = [row.unclear for night in nights for row in night.labels.rows.values() if row.opinions]
    many = sum(asked) >= max(2, _COSTLY_GAPS * config.policy.max_novel_mass * len(asked))
    return sum(asked) if many and config.policy.max_unclear is None else 0
