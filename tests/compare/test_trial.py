"""`cppol compare --ask`, on whole monitors."""

import datetime as dt

import numpy as np
import pandas as pd
import pytest

from cppol.records.split import held_out
from cppol.store.store import Store
from tests.compare.test_command import MORE, attempt, compare, outputs
from tests.monitors import CLASSES, Site, day, figures
from tests.topics.test_commands import copied

ROWS = 1500


def guesses(rng, labels, right, classes=CLASSES):
    return np.where(rng.random(len(labels)) < right, labels, rng.choice(classes, len(labels)))


def night(number, prefix="", novel=0.02):
    """Five answers in six are right, among the known rows."""
    rng = np.random.default_rng(number)
    labels = np.where(rng.random(ROWS) < novel, "crypto", rng.choice(CLASSES, ROWS))
    answers = guesses(rng, np.where(labels == "crypto", "billing", labels), 0.8)
    ids = [f"{prefix}row{row}" for row in range(ROWS)]
    sure = rng.uniform(0.6, 0.99, (ROWS, 1))
    table = np.where(np.array(CLASSES) == answers[:, None], sure, (1 - sure) / 4)
    return pd.DataFrame(table, columns=CLASSES).add_prefix("p_").assign(id=ids, label=labels, text="")


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """Two nights, whose ids are numbered afresh."""
    site = Site(tmp_path_factory.mktemp("trial"), data={"show": ["text"]})
    for number in (1, 2):
        site.write_pool(number, night(number))
        site.run(number)
        site.answer_all()
    site.command("labels")
    return site


@pytest.fixture
def site(stored, tmp_path):
    site = copied(stored, tmp_path)
    site.truth = dict(site.truth)
    return site


def candidate(right, classes=CLASSES, numbers=(1, 2)):
    rows = pd.concat([night(n)[["id", "label"]].assign(night=day(n)) for n in numbers], ignore_index=True)
    answers = guesses(np.random.default_rng(9), rows["label"], right, classes)
    return rows.drop(columns="label").join(outputs(answers, classes))


def body(site, request):
    store = Store.open(site.folder)
    return store.body(next(one for one in store.manifest.requests if one.id == request["id"]))


def lines(site, request):
    rows = [(it.night or dt.date.fromisoformat(request["night"]), it.id) for it in body(site, request).items]
    return pd.DataFrame(rows, columns=["night", "id"])


@pytest.mark.parametrize(("right", "verdict", "true"), [(0.95, "better", 0.12), (0.6, "worse", -0.16)])
def test_one_sheet_of_differing_unexported_rows_settles_it_and_moves_no_figure(site, right, verdict, true):
    site.command("labels", "--export", file := f"{site.location}/labels.parquet")
    before = [figures(site.show(n)) for n in (1, 2)]
    rows, export = candidate(right), pd.read_parquet(file)
    first = compare(site, rows, "--ask")
    (sheet,) = site.requests("compare")
    assert (first["verdict"], sheet["rows"], sheet["sheet"] in first["next_action"]) == (
        "undecided",
        200,
        True,
    )
    asked = lines(site, sheet).merge(rows)
    was = {n: site.predictions(n).set_index("id")["predicted"] for n in (1, 2)}
    top = asked.filter(like="p_").idxmax(axis=1).str[2:]
    assert all(
        was[date.day][name] != now for date, name, now in zip(asked["night"], asked["id"], top, strict=True)
    )
    assert asked[["night", "id"]].merge(export).empty
    assert asked["night"].nunique() == 2

    site.answer(sheet)
    found = compare(site, rows, "--ask")
    change = found["traffic"]["accuracy_difference"]
    assert (found["verdict"], found["next_action"], len(site.requests("compare"))) == (verdict, "", 1)
    assert change["lower"] < true < change["upper"] < change["lower"] + 0.17
    assert compare(site, rows.sample(frac=1, random_state=0)) == found
    assert [figures(site.show(n)) for n in (1, 2)] == before
    assert "the candidate fixes" in attempt(site, rows).out


def test_what_the_candidate_learned_by_heart_gains_nothing(site):
    site.command("labels", "--export", file := f"{site.location}/labels.parquet")
    export = pd.read_parquet(file).query("split == 'train' and not novel")
    rows = pd.concat([site.predictions(n)[["id", "predicted"]].assign(night=day(n)) for n in (1, 2)])
    rows = rows.merge(export[["night", "id", "label"]], how="left")
    rows = rows[["id", "night"]].join(outputs(rows["label"].fillna(rows["predicted"].astype(str)), CLASSES))
    found = compare(site, rows, "--ask")
    assert (found["trial"]["differing"], site.requests("compare")) == (0, [])
    assert (found["verdict"], found["traffic"]["accuracy_difference"]["estimate"]) == ("undecided", 0)


def test_asking_again_reads_on_in_the_same_nights_within_the_budget(site):
    rows = candidate(0.8)
    compare(site, rows, "--ask")
    assert "Have the team" in compare(site, rows, "--ask")["next_action"]
    (first,) = site.requests("compare")
    site.answer(first)
    site.write_pool(3, night(3))
    site.run(3)
    site.answer_all()
    site.configure(labeling={"monthly_budget": sum(one["charged"] for one in site.requests()) + 30})
    second = compare(site, rows, "--ask")
    assert (second["verdict"], list(second["traffic"]["nights"])) == ("undecided", [str(day(1)), str(day(2))])
    assert [one["rows"] for one in site.requests("compare")] == [200, 30]
    site.answer(site.requests("compare")[1])
    third = compare(site, rows, "--ask")
    assert ("budget of" in third["next_action"], third["trial"]["rows"]) == (True, second["trial"]["rows"])
    was, now = (one["traffic"]["accuracy_difference"] for one in (second, third))
    assert now["labels"] >= was["labels"] + 30
    assert was["lower"] - 1e-9 <= now["lower"] < now["upper"] <= was["upper"] + 1e-9  # the solver's precision


def test_a_file_that_is_written_again_with_a_later_night_goes_on_with_its_trial(site):
    rows = candidate(0.95)
    compare(site, rows, "--ask")
    site.write_pool(3, night(3))
    site.run(3)
    site.answer_all()
    longer = pd.concat([candidate(0.95, numbers=[3]), rows]).rename(columns=str.upper)
    assert (compare(site, longer, "--ask")["verdict"], len(site.requests("compare"))) == ("better", 1)
    other = compare(site, candidate(0.9))
    assert (other["trial"], any("other answers" in note for note in other["notes"])) == (None, True)


def test_a_half_done_sheet_that_settles_it_is_called_off_and_a_cancelled_one_is_asked_again(site):
    rows = candidate(0.2)
    compare(site, rows, "--ask")
    site.command("requests", "--cancel", site.requests("compare")[0]["id"])
    compare(site, rows, "--ask")
    first, second = site.requests("compare")
    assert lines(site, first).equals(lines(site, second))
    site.hand_in(site.filled(second)[:60])
    found = compare(site, rows, "--ask")
    assert (found["verdict"], found["traffic"]["accuracy_difference"]["gaps"]) == ("worse", 0)
    assert site.requests("compare")[1]["status"] == "cancelled"


def test_skipping_the_rows_that_the_candidate_breaks_proves_no_gain(site):
    rows = candidate(0.8)
    compare(site, rows, "--ask")
    (request,) = site.requests("compare")
    sheet, top = (
        site.filled(request),
        lines(site, request).merge(rows).filter(like="p_").idxmax(axis=1).str[2:],
    )
    site.hand_in(sheet.assign(label=sheet["label"].where(sheet["label"] == top, "?")))
    found = compare(site, rows, "--ask")
    assert (found["verdict"], found["trial"]["fixed"] > 5 * found["trial"]["broken"]) == ("undecided", True)
    assert any("at the worst" in note for note in found["notes"])


@pytest.mark.parametrize(("name", "verdict"), [("crypto", "better"), ("NOVEL", "undecided")])
def test_a_new_class_is_offered_and_needs_a_short_sheet_and_its_name(tmp_path, name, verdict):
    site, pool = Site(tmp_path, labeling={"discovery_rows": 0}), night(1, novel=0.15)
    site.write_pool(1, pool)
    site.run(1)
    was = pool.filter(like="p_").idxmax(axis=1).str[2:]
    rows = outputs(was.mask(pool["label"] == "crypto", "crypto"), MORE).assign(id=pool["id"])
    compare(site, rows, "--ask")
    (request,) = site.requests("compare")
    assert (request["rows"], "crypto" in body(site, request).choices) == (40, True)
    site.hand_in(site.filled(request).assign(label=name))
    assert compare(site, rows, "--ask")["verdict"] == verdict
    assert site.show(1)["new_classes"] == {}


def test_gathering_all_of_a_new_class_does_not_make_the_candidate_worse(tmp_path):
    """It fixes 90 novel rows, which are nearly all exported, and breaks fewer others."""
    site, pool = (
        Site(tmp_path, labeling={"discovery_rows": 200}, policy={"max_novel_mass": 0.01}),
        night(1, novel=0),
    )
    pool.loc[:89, pool.columns[:5]] = [0.24, 0.19, 0.19, 0.19, 0.19]
    pool.loc[:89, "label"] = "crypto"
    site.write_anchors(1, night(2, "anchor", novel=0))
    site.write_pool(1, pool)
    site.run(1)
    site.answer_all()
    was = pool.filter(like="p_").idxmax(axis=1).str[2:]
    broken = (was == pool["label"]) & (was == "refund") & (pool.index % 3 == 0)
    rows = outputs(was.mask(broken, "login").mask(pool.index < 90, "crypto")).assign(id=pool["id"])
    compare(site, rows, "--ask")
    site.answer_all()
    found = compare(site, rows, "--ask")
    assert (found["verdict"], found["trial"]["broken"] > 2 * found["trial"]["fixed"]) == ("undecided", True)


def test_a_part_of_a_night_counts_only_with_rows_that_no_sheet_picked(site):
    site.command("labels", "--export", file := f"{site.location}/labels.parquet")
    rows, export = candidate(0.95), pd.read_parquet(file)
    refused = attempt(site, rows.merge(export[["night", "id"]]), "--ask")
    assert (refused.status, "none of their unlabeled rows" in refused.err) == (2, True)
    found = compare(site, rows[::2], "--ask")
    assert found["trial"]["rows"] == len(rows[::2]) - len(rows[::2].merge(export[["night", "id"]]))
    assert "of the 3,000 rows" in found["traffic"]["accuracy_difference"]["about"]
    whole = compare(site, rows, "--ask")["trial"]["rows"]
    assert len(rows) - 200 - len(export) < whole < len(rows) - (~held_out(export["id"])).sum()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda rows: rows[rows["night"] == day(2)].drop(columns="night")[1400:], "needs its `night`"),
        (lambda rows: pd.concat([rows, candidate(0)[1400:1410]]), "names several rows"),
        (lambda rows: rows.assign(p_login=rows["p_login"].mask(rows.index == 1401)), "1401"),
        (lambda rows: rows.assign(night=day(9)), "--from and --to"),
    ],
)
def test_a_bad_file_is_refused_and_opens_no_sheet(site, change, cause):
    result = attempt(site, change(candidate(0.9)), "--ask")
    assert (result.status, cause in result.err, site.requests("compare")) == (2, True, []), result.err


@pytest.mark.parametrize("by_heart", [False, True], ids=["as it was", "learned by heart"])
def test_an_earlier_trial_hides_no_regression_from_the_next_candidate(site, by_heart):
    """Both break the same 200 rows, and the second fixes 120 others. The first one's sheet took the 200."""
    rows = pd.concat([night(n).assign(night=day(n)) for n in (1, 2)], ignore_index=True)
    was = rows.filter(like="p_").idxmax(axis=1).str[2:]
    broken = rows.index.isin(rows.index[(was == rows["label"]) & (was != "login")][::9][:200])
    fixed = rows.index.isin(rows.index[(was != rows["label"]) & (rows["label"] != "crypto")][::3][:120])
    answers = was.mask(broken, "login")
    second = answers.mask(fixed, rows["label"])
    if by_heart:
        second = second.mask(broken & ~held_out(rows["id"]), rows["label"])
    verdicts = []
    for file in (rows[["id", "night"]].join(outputs(one, CLASSES)) for one in (answers, second)):
        compare(site, file, "--ask")
        site.answer_all()
        verdicts.append((found := compare(site, file, "--ask"))["verdict"])
    assert verdicts == ["worse", "undecided"]
    assert found["traffic"]["accuracy_difference"]["lower"] < -80 / 3000


def test_the_same_catch_all_answer_differs_once_an_accepted_label_is_a_class(tmp_path):
    site = Site(tmp_path, data={"columns": {"catch_all": ["warranty"]}}, policy={"accepted": ["spam"]})
    answers, ids = pd.Series(CLASSES * 400), [f"row{number}" for number in range(2000)]
    site.write_pool(1, outputs(answers, CLASSES).assign(id=ids, label=answers.replace("warranty", "spam")))
    site.run(1)
    file = outputs(answers, [*CLASSES, "spam"]).assign(id=ids)
    compare(site, file, "--ask")
    site.answer_all()
    assert compare(site, file, "--ask")["verdict"] == "worse"


@pytest.mark.parametrize(("column", "cause"), [("confidence", "confidence up to"), ("p_login", "as 'login'")])
def test_a_chosen_part_of_a_night_is_refused_and_opens_no_sheet(site, column, cause):
    pool = night(2).assign(confidence=night(2).filter(like="p_").max(axis=1))
    result = attempt(site, candidate(0.9, numbers=[2])[pool[column] < 0.7], "--ask")
    assert (result.status, site.requests("compare")) == (2, [])
    assert f"{day(2)} that is not random" in result.err
    assert cause in result.err


@pytest.mark.parametrize("part", ["a random half and the labeled rows", "one night", "all"])
def test_the_verdict_on_a_partial_file_is_about_its_rows(site, part):
    site.command("labels", "--export", file := f"{site.location}/labels.parquet")
    rows = candidate(0.2, numbers=[2] if part == "one night" else [1, 2])
    if "half" in part:
        labeled = rows.merge(pd.read_parquet(file)[["night", "id"]])
        rows = pd.concat([rows.sample(frac=0.5, random_state=0), labeled])
    compare(site, rows, "--ask")
    site.answer_all()
    where = "traffic" if part == "all" else "the rows that its file scores"
    assert compare(site, rows, "--ask")["reason"] == f"The candidate is less accurate on {where}."
