"""`init` and `check`."""

import posixpath
import shlex
import sys
from argparse import Namespace
from typing import Any

from cppol.config.file import config_text
from cppol.errors import InputError
from cppol.inputs.guess import guess_settings
from cppol.pipeline.check import check_monitor
from cppol.pipeline.monitor import CONFIG_FILE, open_monitor
from cppol.store.folders import open_folder
from flows.cli import output

_SAMPLING = (
    "How were the anchors chosen?\n"
    "  random      a uniform sample of each day's traffic, with novel rows left in\n"
    "  known-only  in any other way, or you are not sure\n"
)


def init(args: Namespace) -> None:
    folder, settings = open_folder(args.monitor), dict[str, Any]()
    location, assumed = folder.location(), tuple[str, ...]()
    if args.pool or args.anchors:
        settings, assumed = guess_settings(folder, args.pool, args.anchors)
    settings["name"] = args.name or posixpath.basename(posixpath.normpath(location))[:100]
    if sampling := args.anchor_sampling or _ask_sampling():
        settings.setdefault("data", {})["anchor_sampling"] = sampling
    if not folder.create(CONFIG_FILE, config_text(settings).encode()):
        raise InputError(f"{folder.location(CONFIG_FILE)} exists already. Edit it, or choose another folder.")
    output.say([f"Wrote {folder.location(CONFIG_FILE)}", *(f"  {line}" for line in assumed)])
    if not sampling:
        print(f"Set data.anchor_sampling in it: cppol never guesses this.\n{_SAMPLING}", end="")
    if not assumed:
        print("Put each day's files in anchors/DATE/ and pools/DATE/ there.")
    print(f"Next: cppol check {shlex.quote(args.monitor)}")


def check(args: Namespace) -> None:
    output.say(check_monitor(open_monitor(args.monitor), args.date))


def _ask_sampling() -> str | None:
    answer = ""
    while sys.stdin.isatty() and answer not in ("random", "known-only"):
        try:
            answer = input(f"{_SAMPLING}> ").strip().lower()
        except EOFError:
            return None
    return answer or None
