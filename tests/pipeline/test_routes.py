"""Six nights give the same figures by every route. S3, Dask and kill -9 have their own files."""

from tests.pipeline.story import NIGHTS, nightly_figures, run, six_days, stored_figures


def test_the_story_has_something_to_get_wrong():
    nights = nightly_figures()
    assert {night["verdict"] for night in nights} == {"ok", "undecided", "breach"}
    assert [night["rows"]["anchors"] for night in nights] == [200, 280, 0, 200, 200, 200]


def test_one_backfill(tmp_path):
    site = six_days(tmp_path)
    assert site.backfill(1, 6).status == 0
    assert stored_figures(site) == nightly_figures()


def test_a_late_anchor_file(tmp_path):
    site, late = six_days(tmp_path), tmp_path / "anchors/2026-03-02/late.parquet"
    held = late.rename(tmp_path / "held")
    for number in NIGHTS:
        run(site.location, number)
    assert stored_figures(site) != nightly_figures()
    requests = site.requests()
    held.rename(late)
    assert site.backfill(2, 2).status == 0  # the later nights follow by themselves
    assert stored_figures(site) == nightly_figures()
    assert [request["id"] for request in site.requests()] == [request["id"] for request in requests]
