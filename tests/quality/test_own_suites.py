"""A user's own suites, saved by Great Expectations itself."""

import json

import great_expectations as gx
import great_expectations.expectations as expect
import numpy as np
import pandas as pd
import pytest

from tests.monitors import Site, cppol, day, traffic


def save(site, role, *expectations):
    suite = gx.ExpectationSuite(name=role, expectations=list(expectations))
    site.folder.write(f"suites/{role}.json", json.dumps(suite.to_json_dict()).encode())
    site.configure(expectations={role: f"suites/{role}.json"})


@pytest.fixture
def site(tmp_path):
    site, rng = Site(tmp_path, "random", data={"show": ["text"]}), np.random.default_rng(0)
    pool = traffic(rng, 3000).assign(age=np.arange(3000) % 90, zip="00123", region=["eu", "us"] * 1500)
    pool.loc[::10, "text"] = None
    site.folder.write(f"pools/{day(1)}/pool.csv", pool.drop(columns="label").to_csv(index=False).encode())
    site.write_anchors(1, traffic(rng, 600, prefix="anchor").assign(team="night shift"))
    return site


def own(record):
    return {check["name"]: check["passed"] for check in record["checks"] if check["name"].startswith("your")}


def test_sound_data_passes_with_numbers_text_conditions_and_predictions(site):
    save(
        site,
        "pool",
        expect.ExpectColumnMeanToBeBetween(column="age", min_value=40, max_value=50),
        expect.ExpectColumnValuesToMatchRegex(column="zip", regex=r"^\d{5}$"),
        expect.ExpectColumnValuesToNotBeNull(
            column="text", row_condition='region=="us"', condition_parser="pandas"
        ),
        expect.ExpectColumnValuesToBeBetween(column="confidence", min_value=0.2),
    )
    save(
        site,
        "anchors",
        expect.ExpectTableRowCountToEqual(value=600),
        expect.ExpectColumnToExist(column="team"),
    )
    record = site.run(1)
    assert (record["verdict"], list(own(record).values())) == ("ok", [True] * 6)


def test_severity_decides_between_a_warning_and_no_verdict_and_a_changed_suite_is_stale(site):
    save(site, "pool", expect.ExpectColumnValuesToNotBeNull(column="text", severity="warning"))
    record = site.run(1)
    assert (record["verdict"], own(record)) == (
        "ok",
        {"your pool: expect_column_values_to_not_be_null(text)": False},
    )
    assert "of 2,000 rows" in record["warnings"][0]
    save(site, "anchors", expect.ExpectColumnValuesToBeInSet(column="team", value_set=["day shift"]))
    assert "its expectations changed" in site.backfill(1, 1, "--dry-run").out
    refused = site.try_run(1)
    assert (refused.status, site.show(1)["verdict"], "night shift" in refused.err) == (2, "undecided", False)
    assert "expect_column_values_to_be_in_set(team) does not hold for 600 of 600 rows" in refused.err


@pytest.mark.parametrize(
    ("expectation", "words"),
    [
        (expect.ExpectColumnValuesToNotBeNull(column="nowhere"), "finds no column 'nowhere'"),
        (expect.ExpectColumnMeanToBeBetween(column="region", min_value=0), "cannot be worked out"),
        (expect.ExpectTableRowCountToEqual(value=3000), "is about the whole table"),
    ],
)
def test_an_expectation_that_cannot_be_checked_never_passes(site, expectation, words):
    save(site, "pool", expectation)
    refused = site.try_run(1)
    assert (refused.status, words in refused.err, refused.err.count("\n")) == (2, True, 1), refused.err


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (None, "not there"),
        (b"[]", "is no suite"),
        (b'{"expectations": [{"type": "x", "kwargs": {}}]}', "x is not valid"),
    ],
)
def test_a_bad_suite_is_named(site, content, words):
    site.configure(expectations={"pool": "suite.json"})
    if content:
        site.folder.write("suite.json", content)
    refused = site.try_run(1)
    assert (refused.status, words in refused.err) == (2, True), refused.err


def test_data_docs_are_written_on_request_even_for_a_refused_night(site, tmp_path):
    save(site, "pool", expect.ExpectColumnValuesToNotBeNull(column="text"))
    result = cppol("check", site.location, "--data-docs", docs := tmp_path / "docs")
    assert (result.status, f"{docs}/index.html" in result.out) == (2, True)
    assert "your pool" in (docs / "index.html").read_text()
    assert len(list(docs.glob("validations/**/*.html"))) == 3
    assert "is not empty" in cppol("check", site.location, "--data-docs", docs).err


@pytest.mark.parametrize("form", ["parquet", "csv"])
@pytest.mark.parametrize("role", ["pool", "anchors"])
def test_results_are_those_of_great_expectations_on_the_same_file(tmp_path, form, role):
    site, rng = Site(tmp_path), np.random.default_rng(0)
    site.add_day(1, pool=300, anchors=100)
    site.folder.delete(f"{role.removesuffix('s')}s/{day(1)}/{role}.parquet")
    rows = traffic(rng, 300).assign(canary=[True, False, False] * 100, ms=[900, 1, 1] * 100, code="007")
    rows = rows.assign(at=pd.Timestamp("2026-03-01 12:00"), on=day(1), note=["", "a", None] * 100)
    path = tmp_path / f"{role.removesuffix('s')}s/{day(1)}/rows.{form}"
    path.parent.mkdir(parents=True)
    getattr(rows, f"to_{form}")(path, index=False)
    tests = [
        expect.ExpectColumnValuesToBeBetween(
            column="ms", max_value=100, row_condition="canary==True", condition_parser="pandas"
        ),
        expect.ExpectColumnValuesToBeInSet(column="canary", value_set=[True, False]),
        expect.ExpectColumnMeanToBeBetween(column="canary", max_value=0.5),
        expect.ExpectColumnValuesToBeOfType(column="canary", type_="bool"),
        expect.ExpectColumnValuesToBeBetween(column="at", min_value="2026-03-01", max_value="2026-03-02"),
        expect.ExpectColumnMaxToBeBetween(column="on", max_value="2026-02-01"),
        expect.ExpectColumnValuesToBeOfType(column="code", type_="int64"),
        expect.ExpectColumnValuesToNotBeNull(column="note", mostly=0.5),
    ]
    save(site, role, *(test.copy(update={"severity": "warning"}) for test in tests))
    batch = gx.get_context(mode="ephemeral").data_sources.pandas_default.read_dataframe(
        getattr(pd, f"read_{form}")(path)
    )
    expected = [batch.validate(test).success for test in tests]
    assert list(own(site.run(1)).values()) == expected
    assert expected[:2] == [False, True]


@pytest.mark.parametrize("files", ["kept", "gone"])
def test_a_new_critical_expectation_is_checked_on_the_windows_nights_first(tmp_path, files):
    site = Site(tmp_path, "random")
    site.add_day(1, pool=500, age=-1)
    assert site.run(1)["verdict"] == "ok"
    site.add_day(2, pool=500, anchors=0, age=30)
    save(site, "pool", expect.ExpectColumnValuesToBeBetween(column="age", min_value=0))
    if files == "gone":
        site.folder.delete(f"pools/{day(1)}/pool.parquet")
    result = site.try_run(2)
    assert (site.show(2)["verdict"], "critical" in result.err) == ("undecided", files == "kept")
