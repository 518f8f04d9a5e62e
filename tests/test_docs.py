"""The manual's commands and code run, and its reference tables are complete."""

import json
import re
import shlex
import tomllib
from pathlib import Path
from typing import get_args

import numpy as np
import pandas as pd
import pytest
from pydantic import BaseModel

from cppol import stats
from cppol.config import Config, LabelStudio
from cppol.config.data import Data
from cppol.records.night import Record
from flows.cli.commands import COMMANDS, flags, parse
from tests.monitors import CLASSES, cppol, day, traffic, with_mistakes
from tests.topics.simulated import NEW, messages

ROOT = Path(__file__).parents[1]
PAGES = ["README.md", *sorted(page.relative_to(ROOT).as_posix() for page in ROOT.glob("docs/**/*.md"))]


def text(page):
    return (ROOT / page).read_text(encoding="utf-8")


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", text(page), re.DOTALL | re.MULTILINE)


def commands(block):
    lines = block.replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("cppol ")]


def follow(page, after_each_block=lambda: None):
    """Run a page from top to bottom, in the current folder. The flows have tests of their own."""
    names, printed = {}, []
    for language, block in blocks(page):
        if language == "python":
            exec(block, names)
        for words in commands(block) if language == "sh" else ():
            result = cppol(*words, *["--direct"] * (words[0] == "run" and "--direct" not in words))
            assert result.status == 0, result.err
            printed.append(result.out)
        after_each_block()
    return names, printed


@pytest.fixture
def rng(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return np.random.default_rng(0)


def test_the_worked_example_goes_from_ok_through_a_breach_and_a_new_model_to_ok(rng):
    names, printed = follow("docs/example.md")
    quiet, breach, after = (
        json.loads(cppol("show", "digits", "--date", day(number), "--json").out) for number in (1, 2, 3)
    )
    assert [night["verdict"] for night in (quiet, breach, after)] == ["ok", "breach", "ok"]
    assert breach["novel_mass"]["labeled"]["lower"] < 0.15 < breach["novel_mass"]["labeled"]["upper"]
    assert set(breach["new_classes"]) == {"8", "9"}
    assert names["labels"]["label"].value_counts()[["8", "9"]].min() >= 40
    assert after["rows"]["calibration"] > 0
    assert "Resolved" in printed[-1]
    assert any(said.startswith("better: ") for said in printed)
    shipped = names["shipped"]
    true, predicted = names["digits"][shipped["image"]], shipped.filter(regex="^p_").to_numpy().argmax(axis=1)
    assert min(np.mean(predicted[true == digit] == digit) for digit in (8, 9)) >= 0.7
    assert sum(request["charged"] for request in json.loads(cppol("requests", "digits", "--json").out)) < 1100


def test_the_readme_goes_from_a_top_3_log_to_an_ok_and_from_a_breach_to_a_training_file(rng):
    truth = {}
    Path("logs").mkdir()
    for file, rows, new in [
        ("validation", 500, {}),
        (f"logs/{day(1)}", 2000, {}),
        (f"logs/{day(2)}", 2000, NEW),
    ]:
        frame = with_mistakes(rng, messages(rng, rows, new, prefix=file[-2:]))
        best = frame.filter(regex="^p_").rename(columns=lambda name: name[2:]).astype(float)
        frame["top"] = [row.nlargest(3).to_json() for _, row in best.iterrows()]
        frame[["id", "text", "top", *["label"] * (file == "validation")]].to_csv(f"{file}.csv", index=False)
        truth |= dict(zip(frame["id"], frame["label"], strict=True))
    Path("classes.txt").write_text("\n".join(CLASSES))

    def team():
        for path in Path("monitor/requests").glob("*.csv"):
            Path("monitor/labels").mkdir(exist_ok=True)
            sheet = pd.read_csv(path, dtype=str)
            sheet.assign(label=sheet["id"].map(truth)).to_csv(Path("monitor/labels", path.name), index=False)

    _, printed = follow("README.md", team)
    verdicts = [
        out.splitlines()[0].rpartition(": ")[2] for out in printed if out.startswith("monitor, night")
    ]
    assert verdicts[:2] == ["undecided", "ok"]
    assert json.loads(cppol("show", "monitor", "--json").out)["verdict"] == "breach"
    assert pd.read_csv("labels.csv")["label"].value_counts()[list(NEW)].min() >= 30


def test_the_pages_that_set_up_and_run_a_monitor_stay_short():
    pages = [
        "README.md",
        *(
            f"docs/{name}.md"
            for name in ("setup", "verdicts", "production", "retraining", "example", "labeling-team")
        ),
    ]
    assert sum(len(text(page).split()) for page in pages) < 5000


def test_the_page_on_your_data(rng):
    for folder in ("logs/dt=2026-03-01", "labeled"):
        Path(folder).mkdir(parents=True)
    traffic(rng, 100).drop(columns="label").to_parquet("logs/dt=2026-03-01/part-0.parquet")
    traffic(rng, 50).to_csv("labeled/2026-03-01.csv", index=False)
    assert "Pool of 2026-03-01: 100 rows" in follow("docs/setup.md")[1][-1]


def test_the_replay_in_the_command_reference(rng):
    traffic(rng, 3000, 0.2).to_csv("labeled.csv", index=False)
    assert "nights to detection" in follow("docs/reference/commands.md")[1][-1]


@pytest.mark.parametrize("page", ["docs/reference/python.md", "docs/methods.md"])
def test_the_python_examples(page):
    assert follow(page)[0]


@pytest.mark.parametrize("page", PAGES)
def test_every_command_parses_every_config_loads_and_every_link_leads_somewhere(page):
    for language, block in blocks(page):
        for words in commands(block) if language == "sh" else ():
            assert parse(words).func.__name__ == words[0]
        if language == "toml":
            settings = {"name": "docs"} | tomllib.loads(block)
            assert Config.model_validate(
                settings | {"data": {"anchor_sampling": "random"} | settings.get("data", {})}
            )
    for file, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", text(page)):
        target = (ROOT / page).parent / file if file else ROOT / page
        assert target.exists(), file
        titles = re.findall(r"^#+ (.+)", text(target), re.MULTILINE) if heading else [""]
        assert heading in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles], file


def settings_of(section, prefix=""):
    for key, value in section:
        yield from (
            settings_of(value, f"{prefix}{key}.") if isinstance(value, BaseModel) else [(prefix + key, value)]
        )


def test_the_config_reference_has_every_key_with_its_default():
    documented = dict(
        re.findall(r"^\| `([\w.]+)` \| (?:`(.*?)` )?\|", text("docs/reference/config.md"), re.MULTILINE)
    )
    config = Config(
        name="-",
        data=Data(anchor_sampling="random"),
        label_studio=LabelStudio(url="http://studio"),
        sql={"connection": "env:NAME"},
        judge={"column": "judge"},
    )
    actual = dict(settings_of(config))
    assert documented.keys() == actual.keys()
    for key, default in documented.items():
        if default and key != "label_studio.token":
            assert default == json.dumps(actual[key]), key


def test_the_table_of_the_papers_names_real_functions_keys_and_fields():
    table = text("docs/methods.md").partition("## The papers in a night")[2].partition("\n## ")[0]
    rows = [line.split("|")[2:5] for line in table.splitlines() if line.startswith("| ")][1:]
    functions, keys, fields = (
        set(re.findall(r"`([\w.]+)`", " ".join(cells))) for cells in zip(*rows, strict=True)
    )
    config = Config(name="-", data=Data(anchor_sampling="random"))
    assert functions <= set(stats.__all__)
    assert {key for key in keys if "." in key} <= dict(settings_of(config)).keys()
    for field in (field for field in fields if "." in field):
        model = Record
        for name in field.split("."):
            kind = model.model_fields[name].annotation
            model = (*get_args(kind), kind)[0]


def test_the_references_name_every_command_flag_field_and_function():
    functions = [name for name in stats.__all__ if name.islower()]
    for page, names in {
        "commands": [*COMMANDS, *(flag for command in COMMANDS for flag in flags(command))],
        "store": Record.model_fields,
        "python": functions,
    }.items():
        assert [name for name in names if f"`{name}" not in text(f"docs/reference/{page}.md")] == []
