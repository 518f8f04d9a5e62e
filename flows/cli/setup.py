"""`init` and `check`."""

import shlex
import sys
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from cppol.cell_text import quoted
from cppol.config.file import parse_config
from cppol.config.template import config_text
from cppol.errors import InputError, MissingInputError
from cppol.inputs.guess.settings import guess_settings
from cppol.monitor import default_name
from cppol.pipeline.check import check_monitor, check_night
from cppol.pipeline.monitor import CONFIG_FILE, OpenMonitor, open_monitor
from cppol.store.folders import Folder, open_folder
from cppol.store.store import Store
from flows.cli import output
from flows.cli.options import Date, Dir, Sampling, Text

_SAMPLING = (
    "How were the anchors chosen?\n"
    "  random      a uniform sample of each day's traffic, with novel rows left in\n"
    "  known-only  in any other way, or you are not sure\n"
)


def init(
    location: Dir,
    /,
    *,
    pool: Annotated[Text, Parameter(name="--from")] = None,
    anchors: Text = None,
    anchor_sampling: Sampling = None,
    name: Text = None,
    classes: Text = None,
) -> None:
    """
    Args:
        pool: a real file to take the layout and columns from
        anchors: a real file of labeled rows
        anchor_sampling: random if anchors are a uniform sample of the day's traffic, otherwise known-only
        name: by default the folder's name
        classes: a text file with each class of the model on a line, in the model's order
    """
    folder, settings = open_folder(location), dict[str, Any]()
    assumed = tuple[str, ...]()
    listed = _read_classes(classes) if classes else []
    if pool or anchors:
        settings, assumed = guess_settings(folder, pool, anchors)
    if listed:
        settings.setdefault("data", {}).setdefault("columns", {})["classes"] = listed
        assumed = tuple(line for line in assumed if "data.columns.classes" not in line)
        assumed += (f"The model has the {len(listed):,} classes in {classes}.",) if assumed else ()
    settings["name"] = name or default_name(folder)
    if sampling := anchor_sampling or _ask_sampling():
        settings.setdefault("data", {})["anchor_sampling"] = sampling
    if not folder.create(CONFIG_FILE, config_text(settings).encode()):
        raise InputError(f"{folder.location(CONFIG_FILE)} exists already. Edit it, or choose another folder.")
    output.say([f"Wrote {folder.location(CONFIG_FILE)}", *(f"  {line}" for line in assumed)])
    if not sampling:
        print(f"Set data.anchor_sampling in it: cppol never guesses this.\n{_SAMPLING}", end="")
    if not assumed:
        print("Put each day's files in anchors/DATE/ and pools/DATE/ there.")
    next_step = f"cppol check {shlex.quote(location)}"
    try:
        output.say(_read_night(folder, settings) if "pools" in settings.get("data", {}) else [])
    except InputError as error:
        raise InputError(
            f"{quoted(error.for_terminal)}\nThe config cannot read these files yet. "
            f"Mend that, then run: {next_step}"
        ) from None
    print(f"Next: {next_step}")


def _read_classes(file: str) -> list[str]:
    try:
        lines = Path(file).expanduser().read_text(encoding="utf-8-sig").splitlines()
    except FileNotFoundError:
        raise InputError(
            f"--classes names {file}, which is not there. Give a text file of the classes."
        ) from None
    except UnicodeDecodeError:
        raise InputError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
    if len(classes := list(filter(None, map(str.strip, lines)))) < 2:
        raise InputError(f"{file} must have each class of the model on a line of its own.")
    return classes


def _read_night(folder: Folder, settings: dict[str, Any]) -> list[str]:
    """What the newest night holds. The anchors' sampling, which may still be unset, does not change that."""
    settings = settings | {"data": {"anchor_sampling": "known-only"} | settings["data"]}
    config = parse_config(config_text(settings).encode(), folder.location(CONFIG_FILE))
    try:
        return [
            line
            for line in check_night(OpenMonitor(config, Store.open(folder)))
            if not line.startswith("Ready")
        ]
    except MissingInputError as error:  # the newest day is still being written
        return [f"No night could be read yet: {error}"]


def check(
    location: Dir, /, *, date: Date | None = None, notify: bool = False, data_docs: Text = None
) -> None:
    """
    Args:
        date: by default the newest pool's
        notify: send a test notice to each receiver
        data_docs: write Great Expectations' Data Docs for the night to this new folder
    """
    docs = Path(data_docs).expanduser().absolute() if data_docs else None
    if docs and docs.exists() and (docs.is_file() or any(docs.iterdir())):
        raise InputError(f"{docs} is not empty. Give --data-docs a new folder.")
    output.say(check_monitor(open_monitor(location), date, notify, docs))


def _ask_sampling() -> str | None:
    answer = ""
    while sys.stdin.isatty() and answer not in ("random", "known-only"):
        try:
            answer = input(f"{_SAMPLING}> ").strip().lower()
        except EOFError:
            return None
    return answer or None
