"""Which of the answers ever given still count."""

from collections.abc import Mapping, Sequence

from cppol.names import ClassIndex, canonical
from cppol.records.ledger import SKIPPED
from cppol.records.request_body import Answers, Taken


def with_answers(old: Answers, new: Sequence[Taken], contents: Mapping[str, str]) -> Answers:
    """Append answers. One that its source no longer gives is withdrawn once a real answer replaces it.

    `contents` has the current version of each source. So correcting a sheet mends an answer, while
    archiving or emptying it loses none.
    """
    active = {taken for taken in old.taken if not taken.withdrawn}
    every = (*old.taken, *(taken for taken in new if taken not in active))
    no_classes = ClassIndex(())

    def present(taken: Taken) -> bool:
        return not taken.withdrawn and contents.get(taken.answer.source) == taken.content

    replaced = {
        taken.answer.item
        for taken in every
        if present(taken)
        and canonical(taken.answer.label) != canonical(SKIPPED)
        and not no_classes.is_gap(taken.answer.label)
    }
    return Answers(
        taken=tuple(
            t.but(withdrawn=True) if t.answer.item in replaced and not present(t) else t for t in every
        )
    )
