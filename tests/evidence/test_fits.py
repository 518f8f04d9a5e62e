"""Quantiles and regressions from the config, on simulated tickets."""

import io
import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from cppol.config import Config
from cppol.config.file import parse_config
from cppol.errors import InputError
from cppol.evidence.fits import fit_all
from cppol.scan import fit_rows
from cppol.stats import ppi_logistic, ppi_ols, ppi_poisson
from tests.monitors import Site, day, traffic
from tests.stats.budget import within_level

METRICS = {
    "minutes": {"column": "minutes", "predicted": "minutes_guess", "bounds": [0, 60]},
    "late": {"column": "late", "predicted": "late_guess"},
    "replies": {"column": "replies", "predicted": "replies_guess", "bounds": [0, 30]},
}
FEATURES = {"features": ["length", "mobile"]}
FITS = {
    "quantile": {"metric": "minutes", "kind": "quantile", "q": 0.8},
    "least-squares": {"metric": "minutes", "kind": "least-squares", **FEATURES},
    "logistic": {"metric": "late", "kind": "logistic", **FEATURES},
    "poisson": {"metric": "replies", "kind": "poisson", **FEATURES},
}


def tickets(rng, rows):
    """The guesses know a cause that the features lack, and are biased."""
    length, hidden, mobile = rng.normal(size=rows), rng.normal(size=rows), rng.random(rows) < 0.4
    effort = 0.5 * length - 0.4 * mobile + hidden
    return pd.DataFrame(
        {
            "length": length,
            "mobile": mobile,
            "minutes": np.minimum(10 * np.exp(0.4 * effort + 0.1 * rng.normal(size=rows)), 60),
            "minutes_guess": np.minimum(11 * np.exp(0.4 * effort), 60),
            "late": 1.0 * (rng.random(rows) < expit(5 * effort)),
            "late_guess": expit(4 * effort + 0.5),
            "replies": np.minimum(rng.poisson(4 * np.exp(0.6 * effort)), 30),
            "replies_guess": np.minimum(5 * np.exp(0.6 * effort), 30),
        }
    )


def truth(rows):
    x = np.column_stack([np.ones(len(rows)), rows["length"], rows["mobile"]])
    found = {"quantile": [np.quantile(rows["minutes"], 0.8, method="inverted_cdf")]}
    for kind, solve in (("least-squares", ppi_ols), ("logistic", ppi_logistic), ("poisson", ppi_poisson)):
        y = rows[FITS[kind]["metric"]]
        found[kind] = solve(x, y, y, x[:0], y[:0]).estimate
    return found


def as_stored(rows):
    columns = {f"feature:{name}": rows[name].astype(float) for name in FEATURES["features"]}
    for name, metric in METRICS.items():
        high = metric.get("bounds", [0, 1])[1]
        columns |= {f"metric:{name}": rows[name] / high, f"predicted:{name}": rows[f"{name}_guess"] / high}
    return pd.DataFrame(
        columns | {"predicted": 0, "from_pool": False, "inclusion:chance": rows.get("chance")}
    )


def fitted(kind, anchors, pool, delta=0.1, **settings):
    estimates = {"metrics": METRICS, "fits": {kind: FITS[kind] | settings}}
    config = Config(
        name="-", data={"anchor_sampling": "random"}, estimates=estimates, novel_mass={"delta": delta}
    )
    return fit_all(config, config.estimates.metrics, as_stored(anchors), as_stored(pool))[kind]


def surveyed(rng, rows):
    """Slow tickets are picked five times as often, so plain averages of the picked ones are wrong."""
    chance = np.where(rows["minutes"] > 10, 0.75, 0.15)
    picked = rng.random(len(rows)) < chance
    return rows.assign(chance=chance).assign(
        **{name: lambda frame, name=name: frame[name].where(picked) for name in ("chance", *METRICS)}
    )


def skipped(rows):
    """The slowest tickets have no outcome."""
    return rows.assign(**{name: rows[name].where(rows["minutes"] < 24) for name in METRICS})


@pytest.fixture(scope="module")
def true():
    return truth(tickets(np.random.default_rng(0), 200_000))


def misses(fit, true):
    return [not one.lower <= value <= one.upper for one, value in zip(fit.terms.values(), true, strict=True)]


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("kind", FITS)
def test_each_term_covers_and_the_predictions_narrow_it(true, kind, weighted):
    rng, runs = np.random.default_rng(1), []
    for _ in range(30):
        anchors = surveyed(rng, tickets(rng, 900)) if weighted else tickets(rng, 300)
        runs.append(fitted(kind, anchors, tickets(rng, 2000), inclusion="chance" if weighted else None))
    for term in np.array([misses(run, true[kind]) for run in runs]).T:
        assert within_level(term, 0.1)
    terms = [one for run in runs for one in run.terms.values()]
    ratios = [(one.upper - one.lower) / (one.labels_only.upper - one.labels_only.lower) for one in terms]
    assert np.mean(ratios) < 0.8
    assert {one.guarantee for one in terms} == {"asymptotic"}


@pytest.mark.parametrize("kind", FITS)
def test_blank_outcomes_take_their_worst_case(true, kind):
    rng = np.random.default_rng(2)
    anchors, pool = skipped(tickets(rng, 6000)), tickets(rng, 3000)
    fit = fitted(kind, anchors, pool[:0], delta=0.05)
    assert not any(misses(fit, true[kind]))
    assert not any(misses(fitted(kind, anchors, pool, delta=0.05), true[kind]))
    assert {one.gaps for one in fit.terms.values()} == {anchors["minutes"].isna().sum()}
    if kind != "logistic":  # dropping them would miss
        assert any(misses(fitted(kind, anchors.dropna(), pool[:0], delta=0.05), true[kind]))


@pytest.mark.parametrize(
    ("kind", "change", "settings", "why"),
    [
        ("quantile", lambda rows: rows[:49], {}, "it has 49, and needs 50"),
        ("quantile", lambda rows: rows, {"q": 0.99}, "it has 300, and needs 500"),
        ("quantile", lambda rows: rows.assign(minutes=np.nan), {}, "it has 0, and needs 50"),
        ("quantile", lambda rows: rows.assign(minutes=7), {}, "commonest value: it has 0"),
        ("poisson", lambda rows: rows[:74], {}, "it has 74, and needs 75"),
        ("logistic", lambda rows: rows.assign(late=1.0 * (rows.index < 29)), {}, "it has 29, and needs 30"),
        ("logistic", lambda rows: rows.assign(late=1.0 * (rows["length"] > 0)), {}, "separates"),
        ("least-squares", lambda rows: rows.assign(mobile=True), {}, "constant"),
        ("least-squares", lambda rows: rows.assign(mobile=rows.index == 0), {}, "too few rows have it"),
        ("least-squares", lambda rows: rows.assign(length=np.nan), {}, "number in the column 'length'"),
        ("quantile", lambda rows: rows.assign(chance=np.nan), {"inclusion": "chance"}, "300 anchors have"),
        ("quantile", lambda rows: rows.assign(chance=5), {"inclusion": "chance"}, "up to 1, not 5"),
        ("quantile", lambda rows: rows.assign(chance=0.5), {"inclusion": "chance"}, "for 600 of 300"),
        (
            "quantile",
            lambda rows: rows.assign(chance=np.where(rows.index, 1, 0.005)),
            {"inclusion": "chance"},
            "count as 6 by their weights",
        ),
    ],
)
def test_a_fit_refuses_and_says_why(kind, change, settings, why):
    rng = np.random.default_rng(3)
    fit = fitted(kind, change(tickets(rng, 300)), tickets(rng, 500), **settings)
    assert (fit.terms, why in fit.refused) == ({}, True), fit.refused


def test_a_pool_whose_features_are_lost_on_some_rows_is_not_used():
    rng = np.random.default_rng(4)
    anchors, pool = tickets(rng, 300), tickets(rng, 3000)
    pool["length"] = pool["length"].where(pool["minutes"] < 12)
    term = fitted("least-squares", anchors, pool).terms["length"]
    assert (term.method, term.lower) == ("least-squares", term.labels_only.lower)
    anchors["length"] = anchors["length"].where(anchors["minutes"] < 12)
    term = fitted("least-squares", anchors, pool).terms["length"]
    assert (term.method, "every feature has a number" in term.about) == ("ppi-least-squares", True)


@pytest.mark.parametrize(
    ("fit", "why"),
    [
        ('metric = "minute"\nkind = "poisson"', "needs the section [estimates.metrics.minute]"),
        ('metric = "minutes"\nkind = "logistic"', "bounds must be within [0, 1]"),
        ('metric = "minutes"\nkind = "quantile"', "takes q"),
        ('metric = "minutes"\nkind = "poisson"\nq = 0.5', "q is only for"),
        ('metric = "minutes"\nkind = "poisson"\nfeatures = ["a", "a"]', "each feature once"),
        ('metric = "minutes"\nkind = "poisson"\nfeatures = ["m"]', "own column"),
        ('metric = "minutes"\nkind = "poisson"\nfeature = ["a"]', "Did you mean features?"),
    ],
)
def test_a_fit_that_cannot_be_is_refused_in_the_config(fit, why):
    start = 'name = "-"\ndata.anchor_sampling = "random"\n'
    text = f'{start}estimates.metrics.minutes = {{column = "m", bounds = [0, 9]}}\n[estimates.fits.f]\n{fit}'
    with pytest.raises(InputError, match=re.escape(why)):
        parse_config(text.encode(), "cppol.toml")


def night_of_tickets():
    rng = np.random.default_rng(5)
    rows = traffic(rng, 4000, 0.01).join(tickets(rng, 4000))
    return rows, surveyed(rng, rows.sample(1200, random_state=0))[["id", "label", "chance", *METRICS]]


def site_of(path, anchors, pools, **sections):
    fits = {name: fit | {"inclusion": "chance"} for name, fit in FITS.items()}
    fits["typo"] = fits["poisson"] | {"features": ["lenght"]}
    site = Site(path, "random", estimates={"metrics": METRICS, "fits": fits}, **sections)
    site.write_anchors(1, anchors)
    for number, pool in enumerate(pools):
        site.write_pool(1, pool.drop(columns=list(METRICS)), f"part{number}")
    return site


@pytest.mark.parametrize("report", [True], indirect=True)
def test_a_night_has_the_fits_in_its_record_its_text_and_its_report(tmp_path):
    rows, anchors = night_of_tickets()
    site = site_of(tmp_path, anchors, [rows])
    record = site.run(1)
    fits = record["estimates"]["fits"]
    for kind, values in truth(rows).items():
        for term, value in zip(fits[kind]["terms"].values(), values, strict=True):
            assert term["lower"] <= value <= term["upper"]
            assert (term["method"], term["about"]) == (f"ppi-{kind}", "the pool's rows")
    assert list(fits["logistic"]["terms"]) == ["intercept", "length", "mobile"]
    assert record["rows"]["rejected"] == 0
    for text in (site.command("show").out, site.folder.read("report.html").decode()):
        for words in ("the 0.8 quantile of minutes", "asymptotic", "No anchor has a number in the column"):
            assert words in text

    # Only a feature changes, so no count of the scan does.
    site.write_pool(
        1, rows.drop(columns=list(METRICS)).assign(length=np.append(rows["length"][:-1], 5)), "part0"
    )
    again = site.run(1)
    assert again["estimates"]["fits"]["poisson"] != fits["poisson"]

    site.configure(data={"anchor_sampling": "known-only"})
    assert "`random` anchors" in site.run(1)["estimates"]["fits"]["quantile"]["refused"]


def test_the_pools_side_is_bounded_and_the_same_however_it_is_cut(tmp_path, monkeypatch):
    monkeypatch.setattr(fit_rows, "_MOST_ROWS", 1000)
    rows, anchors = night_of_tickets()
    one = site_of(tmp_path / "one", anchors, [rows], compute={"workers": 1})
    expected = one.run(1)["estimates"]["fits"]

    monkeypatch.setattr("cppol.inputs.pool._JOB_CELLS", 5000)
    many = site_of(tmp_path / "many", anchors, [rows[2500:], rows[700:2500]], compute={"workers": 3})
    text = rows[:700].drop(columns=["label", *METRICS]).to_csv(index=False)  # with True and False
    many.folder.write(f"pools/{day(1)}/rest.csv", text.encode())
    assert many.run(1)["estimates"]["fits"] == expected
    (path,) = (path for path in many.files() if path.endswith(fit_rows.FIT_ROWS_FILE))
    assert len(pd.read_parquet(io.BytesIO(many.folder.read(path)))) == 1000
    assert sum("part-" in path for path in many.files()) > 2
