"""What the team's answers show of the team itself."""

from collections import Counter

from cppol.config import Config
from cppol.records.base import Frozen
from cppol.stats.sampling.binomial import clopper_pearson

LIST_CHECK = "some answer names a new class"
FOUND, MISSED, SPOTTED = ".", "x", "s"
_FEWEST, _KEPT = 30, 120  # outcomes that measure the misses; older ones are forgotten


class TrackRecord(Frozen):
    """Up to and with one night. Each of the two strings has a mark for each row, the newest last."""

    said_new: bool = False  # some answer has called a row novel
    known: str = ""  # known rows: novel ones that were mixed into later sheets
    # Rows that two answers call novel: SPOTTED if the first did not, and MISSED if the second did not.
    confirmed: str = ""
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
        known, confirmed, proved = Counter(self.known), Counter(self.confirmed), []
        for missed, rows, as_odds in (
            (known[MISSED], known.total(), False),
            # For each row that its first two answers find, m rows take a third.
            (confirmed[MISSED], confirmed[MISSED] + confirmed[FOUND], True),
            (confirmed[SPOTTED], confirmed.total(), False),  # less than m, since few rows get a spot check
        ):
            if rows >= _FEWEST:
                shares = float(clopper_pearson(missed, 0, rows, config.novel_mass.delta)[0]), missed / rows
                least, rate = (share / max(1 - share, share) if as_odds else share for share in shares)
                proved += [round(rate, 3)] if least > config.labeling.miss_rate else []
        if not proved:
            return config
        labeling = config.labeling.model_copy(update={"miss_rate": max(proved)})
        return config.model_copy(update={"labeling": labeling})
