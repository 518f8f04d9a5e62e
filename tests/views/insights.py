"""The most that topics can add to a page."""

from cppol.topics.figures import Absorber, Example, Topic, Topics
from cppol.views.insights import Insights, Suspect
from tests.views.overviews import START


def crowded_insights(text, share):
    rows = [Example(id=text, night=START, text=f"{text}{number}", labeled=True) for number in range(8)]
    topic = Topic(name=text, status="named", share=share, keywords=[text] * 6, merge_into=text)
    topic = topic.but(absorbed_by=[Absorber(name=text, share=1)]).with_examples(rows)
    topics = [topic, topic.but(stray=True), topic.but(status="resolved")] * 500
    return Insights(
        topics=Topics(date=START, first=START, topics=topics), suspects=[Suspect(text, text, 0.5, text)] * 8
    )
