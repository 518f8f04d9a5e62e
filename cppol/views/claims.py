"""What may be said of a night's NOVEL rows and sets. A claim whose condition is refuted is not made."""

from cppol import phrases
from cppol.records.estimates import says_little
from cppol.records.night import Record


def without_refuted(record: Record) -> Record:
    """If known rows are unlike the anchors, each bound that needs them alike is trivial, or absent."""
    if not record.scores_in_doubt():
        return record
    sets = record.conformal
    flagged = sets.flagged and sets.flagged.but(false=sets.flagged.rows)
    sets = sets.but(false_novel=sets.novel, miscovered=None, flagged=flagged)
    return record.but(conformal=sets, coverage_floor=None)


def scores_caveat(record: Record) -> str:
    """Why the label-free bounds are no bounds on the novel mass; "" if nothing says so."""
    if record.accepted_labels:
        return "That includes rows with accepted labels, so it is no bound on the novel mass."
    if refuted := record.scores_refuted_on:
        return f"That includes drift: labels up to {refuted} found fewer novel rows than scores claimed."
    if record.scores_in_doubt() and record.rules["novel_mass"].basis != "label-free":
        return "That may include drift, since known rows seem unlike the anchors too."
    return ""


def of_the_batch(record: Record) -> str:
    """The bounds on known rows that are NOVEL, miscovered or flagged, and what they rest on."""
    sets, said = record.conformal, []
    if record.scores_in_doubt():
        return "Known rows seem unlike the anchors, so nothing bounds how many are NOVEL or miscovered."
    if sets.level:
        cap = f"The cap of {sets.max_mean_set_size:g} on the mean set size"
        said.append(f"{cap} raises alpha to {phrases.at_most(sets.level)}.")
    if sets.false_novel < sets.novel:
        said.append(f"At most {sets.false_novel:,} of the NOVEL rows are of known classes.")
    if sets.miscovered is not None:
        said.append(
            f"At most {phrases.plural(sets.miscovered, 'known row')} may lack their class in their set."
        )
    if flagged := sets.flagged:
        said.append(
            f"{phrases.plural(flagged.rows, 'row is', 'rows are')} flagged at a false discovery rate of "
            f"{phrases.limit(flagged.false_discovery_rate)} (at most {flagged.false:,} falsely)."
        )
    if said:
        said.append("These bounds hold if known rows look like the anchors.")
    if said and record.accepted_labels:
        said.append("Rows with accepted labels never count as false.")
    return " ".join(said)


def detected(record: Record) -> str:
    """What the night's labels say about its NOVEL rows, if that is anything."""
    if (rate := record.estimates.detection_rate) is None:
        return ""
    said = [
        words.format(phrases.span(ends.lower, ends.upper))
        for ends, words in (
            (rate, "{} of the novel rows are marked NOVEL"),
            (rate.precision, "{} of the NOVEL rows are novel"),
        )
        if ends and not says_little(ends.lower, ends.upper)
    ]
    return f"By {phrases.plural(rate.novel_labels, 'novel label')}, {', and '.join(said)}." if said else ""
