"""The demo's story."""

import json
import re

import pandas as pd

from tests.monitors import cppol


def test_the_demo_tells_its_story(tmp_path, fixed_clock):
    result = cppol("demo", tmp_path, "--direct")
    _, *chapters = result.err.split("\n\n")
    told = [re.findall(r"(\S+) \(truly (\S+)% novel\): (\w+)", chapter) for chapter in chapters]
    first, release, topic, canary, retrained = ([verdict for *_, verdict in nights] for nights in told)
    assert (first[0], first[-1], release) == ("undecided", "ok", ["ok"] * 2)
    assert (topic[0] != "ok", topic[-1], canary) == (True, "breach", ["breach"])
    assert (retrained[0], retrained[-1]) == ("undecided", "ok")
    assert [float(nights[0][1]) for nights in told] == [0.5, 0.5, 15.5, 12.5, 0.5]
    assert re.search("Next: .*crypto", chapters[2])

    def record(chapter):
        return json.loads(cppol("show", tmp_path, "--date", told[chapter][0][0], "--json").out)

    versions = [[model["name"] for model in record(chapter)["models"]] for chapter in range(5)]
    assert versions == [["v1"], ["v2"], ["v2"], ["v2", "v3"], ["v3"]]
    # The release rests on labels from before it, and asks for far fewer than a fresh start.
    assert re.search(r"ok for ([\d-]+)", chapters[1])[1] < told[1][0][0]
    fresh, released = (int(re.search(r"asks for (\d+)", chapter)[1]) for chapter in chapters[:2])
    assert released < 0.7 * fresh
    assert record(2)["judge"] is not None

    topics = {
        one["name"]: one["status"] for one in json.loads(cppol("topics", tmp_path, "--json").out)["topics"]
    }
    assert topics.pop("crypto") == "resolved"
    assert list(topics.values()).count("named") >= 2
    # Its team never errs, though a sheet may list a class that the row's night lacked.
    periods = json.loads(cppol("summary", tmp_path, "--json").out)["periods"]
    teams = [team for one in periods for team in one["labelers"][:1]]
    assert sum(team["agreed"] for team in teams) == sum(team["compared"] for team in teams) > 0
    assert pd.read_parquet(tmp_path / "pools" / told[0][0][0])["text"].nunique() > 300
    assert str(tmp_path / "report.html") in result.out
    assert cppol("demo", tmp_path, "--direct").status == 2
