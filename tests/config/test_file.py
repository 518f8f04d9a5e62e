import tomllib

import pytest

from cppol.config import Config
from cppol.config.file import parse_config
from cppol.config.template import config_text
from cppol.errors import InputError

LEAST = 'name = "x"\n[data]\nanchor_sampling = "random"\n'
SECRET = "hunter2"


def parse(text):
    return parse_config(text.encode(), "m/cppol.toml")


def test_windows_saves_give_the_same_config():
    assert parse("\ufeff" + LEAST.replace("\n", "\r\n")) == parse(LEAST)
    assert parse(LEAST + "[data.columns]\nlogits = true\nclasses = [0, 1]").data.columns.classes == ("0", "1")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('name = "x"', 'anchor_sampling is missing.*"random".*"known-only"'),
        (LEAST.replace("random", "all"), 'anchor_sampling is not valid.*"random".*"known-only"'),
        (
            LEAST.replace("_sampling", "_samping"),
            "anchor_samping is an unknown key. Did you mean anchor_sampling",
        ),
        (LEAST + "[polcy]", r"\[polcy\] is an unknown section. Did you mean policy"),
        (LEAST + "alpha = 0.1", r"Did you mean alpha in \[conformal\]"),
        (LEAST + "[conformal]\nmax_novel_mas = 0.1", r"max_novel_mass in \[policy\]"),
        (LEAST + 'timezone = "UTC"', "timezone in the top of the file"),
        (LEAST + '[estimates.metrics.cost]\ncolumn = "c"\nbound = [0, 1]', r"Did you mean bounds\?"),
        (LEAST + "[conformal]\nzzz = 1", "takes alpha, sets"),
        (LEAST + "calibration_days = true", "data.calibration_days should not be true or false"),
        (
            LEAST + '[estimates.metrics.c]\ncolumn = "c"\nbounds = [false, true]',
            "c.bounds should not be true",
        ),
        (LEAST + "[policy]\nmax_novel_mass = 5", r"policy.max_novel_mass is 5, .*5% is 0\.05"),
        (LEAST + "[conformal]\nalpha = nan", "conformal.alpha is nan"),
        (LEAST + 'show = "text"', r"data.show should be a list"),
        (LEAST + 'pools = "pools/{day}"', r"data.pools.*\{date\}"),
        (LEAST + '[data.columns]\ntimestamp_format = "DD/MM/YYYY"', "timestamp_format: must give"),
        ('timezone = "Paris"\n' + LEAST, "timezone.*Europe/Paris"),
        (LEAST + "[policy]\nmax_novel_mass = 0,05", "not valid TOML.*line 5"),
    ],
)
def test_a_mistake_names_the_file_and_the_key(text, message):
    with pytest.raises(InputError, match=f"^m/cppol.toml.*{message}"):
        parse(text)


@pytest.mark.parametrize(
    "text",
    [
        f'[notify]\nurls = "slack://{SECRET}"',
        f'[notify]\nurl = ["slack://{SECRET}"]',
        f'[notify]\n"slack://{SECRET}" = 1',
        f"[notify]\nurls = [slack://{SECRET}]",
        f'[label_studio]\nurl = "https://me:{SECRET}@localhost"',
        f'[label_studio]\ntoken = "{SECRET}"',
    ],
)
def test_no_message_shows_a_secret(text):
    with pytest.raises(InputError) as caught:
        parse(LEAST + text)
    assert SECRET not in str(caught.value)
    assert caught.value.__cause__ is None


def test_written_settings_read_back_as_they_were():
    odd = 'a"\n[notify] # \\ é'
    columns = {"prefix": "", "classes": [odd, *map(str, range(40))], "logits": True, "model": "v"}
    settings = {
        "name": odd,
        "data": {"anchor_sampling": "known-only", "show": (odd,), "columns": columns},
        "policy": {"min_accuracy": 0.5, "min_coverage": None},
        "estimates": {"metrics": {odd: {"column": "c"}}},
        "labeling": {"aliases": {odd: "b"}},
    }
    assert parse(config_text(settings)) == Config.model_validate(settings)


def test_anchor_sampling_is_never_filled_in():
    assert "anchor_sampling" not in tomllib.loads(config_text({"name": "x"}))["data"]
