"""What the team's answers show of the team itself."""

from cppol.config import Config
from cppol.records.base import Frozen
from cppol.stats.sampling.binomial import clopper_pearson

LIST_CHECK = "some answer names a new class"
FOUND, MISSED = ".", "x"
_FEWEST, _KEPT = 30, 120  # outcomes that measure the misses; older ones are forgotten


class TrackRecord(Frozen):
    """Up to and with one night. Each of the two strings has FOUND or MISSED for a row, the newest last."""

    said_new: bool = False  # some answer has called a row novel
    known: str = ""  # known rows: novel ones that were mixed into later sheets
    confirmed: str = ""  # rows that two answers call novel; MISSED if another answer did not
    supply: int = 0  # how many of those are this night's, and so can serve as known rows later

    def then(self, said_new: bool, known: str, confirmed: str) -> "TrackRecord":
        """With the next night's outcomes."""
        return TrackRecord(
            said_new=self.said_new or said_new,
            known=(self.known + known)[-_KEPT:],
            confirmed=(self.confirmed + confirmed)[-_KEPT:],
            supply=len(confirmed),
        )

    def only_chooses(self, config: Config) -> bool:
        """Whether, for all that is known, the team can only choose from the list."""
        return not self.said_new and LIST_CHECK not in config.data.vouch

    def allowed_for(self, config: Config) -> Config:
        """The config with the measured miss rate, if that is proved to be above the declared one."""
        declared, proved = config.labeling.miss_rate, []
        for outcomes, as_odds in ((self.known, False), (self.confirmed, True)):
            if (rows := len(outcomes)) >= _FEWEST:
                missed = outcomes.count(MISSED)
                shares = float(clopper_pearson(missed, 0, rows, config.novel_mass.delta)[0]), missed / rows
                # For each row that two answers find at once, m rows take a third.
                least, rate = (share / max(1 - share, share) if as_odds else share for share in shares)
                proved += [round(rate, 3)] if least > declared else []
        if not proved:
            return config
        labeling = config.labeling.model_copy(update={"miss_rate": max(proved)})
        return config.model_copy(update={"labeling": labeling})
