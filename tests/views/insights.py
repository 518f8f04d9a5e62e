"""The most that topics can add to a page."""

from cppol.views.insights import Insights, Suspect, TopicLine
from tests.views.overviews import START


def crowded_insights(text, share):
    return Insights(
        topics=[TopicLine(text, 1, START, False, (share,) * 3, (text,) * 3)] * 10,
        suspects=[Suspect(text, text, 0.5, text)] * 8,
    )
