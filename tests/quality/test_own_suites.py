"""A user's own suites, saved by Great Expectations itself."""

import json

import great_expectations as gx
import great_expectations.expectations as expect
import numpy as np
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
