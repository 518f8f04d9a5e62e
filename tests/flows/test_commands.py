"""Command lines, as scripts have them."""

import datetime as dt
from importlib.metadata import version

import pytest

from flows.cli.commands import COMMANDS, parse
from tests.monitors import cppol

MARCH = [dt.date(2026, 3, 1), dt.date(2026, 3, 2)]


@pytest.mark.parametrize(
    ("line", "options"),
    [
        ("requests m", {}),
        ("requests m --expire", {"expire": []}),
        ("requests m --expire --json", {"expire": [], "json": True}),
        ("requests m --cancel a b --expire c", {"cancel": ["a", "b"], "expire": ["c"]}),
        ("backfill --from 2026-03-01 --to=2026-03-02 m", {"first": MARCH[0], "last": MARCH[1]}),
        ("run m --direct --fail-on=breach", {"direct": True, "fail_on": "breach"}),
        ("run m --direct --date 2026-03-01 --direct --date 2026-03-02", {"direct": True, "date": MARCH[1]}),
        ("run -- m", {}),
        ("init m --name none --from=-a=b.csv", {"name": "none", "pool": "-a=b.csv"}),
        ("init m --anchors null", {"anchors": "null"}),
        ("replay m --out 7 --seed -1 --anchors 010", {"out": "7", "seed": -1, "anchors": 10}),
    ],
)
def test_a_line_is_read_as_it_was_typed(line, options):
    call = parse(line.split())
    assert (call.func.__name__, call.args, call.keywords) == (line.split()[0], ("m",), options)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "Name a command"),
        ("rum m", "rum"),
        ("run", "DIR"),
        ("run m extra", "extra"),
        ("run m --dir", "--dir"),
        ("run m --d", "--d"),
        ("run m --date 01/03/2026", "not a date such as"),
        ("run m --date none", "not a date such as"),
        ("run m --fail-on ok", "breach"),
        ("run m --fail-on none", "breach"),
        ("init m --anchor-sampling none", "known-only"),
        ("show m --revision 1.6", "--revision"),
        ("requests m --cancel", "--cancel"),
        ("backfill m --from 2026-03-01", "--to"),
    ],
)
def test_bad_usage_exits_2_and_names_its_cause(line, cause):
    result = cppol(*line.split())
    assert (result.status, result.out) == (2, "")
    assert cause in result.err


def test_help_and_version():
    assert cppol("--version").out == f"cppol {version('cppol')}\n"
    for command in COMMANDS:
        assert command in cppol("-h").out
        result = cppol(command, "--help")
        assert (result.status, f"cppol {command}" in result.out) == (0, True)
