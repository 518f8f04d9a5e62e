"""The list of commands. Each is a function, whose signature and docstring give its arguments."""

from collections.abc import Callable, Sequence
from functools import partial
from importlib.metadata import version

from cyclopts import App, CycloptsError, Parameter

from cppol.errors import InputError

app = App(
    name="cppol",
    help="Nightly bounds on a classifier's novel traffic and accuracy.",
    help_epilogue="Exit status: 0 on any verdict; 2 bad usage, config or input; 3 --fail-on is met; 1 other.",
    help_format="plaintext",
    help_formatter="plain",
    version=lambda: f"cppol {version('cppol')}",
    default_parameter=Parameter(negative=(), allow_repeating=True),
)

# Named by path, because a command's libraries take seconds to import and only one command runs.
COMMANDS = {
    "demo": ("replays", "Make a monitor and run simulated nights on it."),
    "init": ("setup", "Write a commented config."),
    "check": ("setup", "Test the config, the storage and the newest input; store nothing."),
    "run": ("nights", "Measure and judge one night."),
    "backfill": ("nights", "Run the missing and stale nights of a range, oldest first."),
    "show": ("history", "Print a stored night."),
    "status": ("history", "Print a line for each night, with the missing ones."),
    "summary": ("summary", "Give figures for each week or month, and by class and segment."),
    "export": ("files", "Write the history as a table."),
    "report": ("files", "Draw the HTML report from the store alone."),
    "requests": ("ledger", "List requests for labels, or call some off."),
    "labels": ("nights", "Take returned answers in now, and restate their nights."),
    "topics": ("topics", "List what the new traffic is about, with examples and shares."),
    "gather": ("topics", "Ask for more examples of each named topic, to retrain on."),
    "compare": ("compare", "Judge a candidate model, before it ships."),
    "prune": ("prune", "Free the per-row predictions of old nights."),
    "serve": ("nights", "Serve the nightly schedule and the backfill and labeling deployments."),
    "replay": ("replays", "Backtest a policy on a fully labeled table."),
}
for _place, (_name, (_module, _help)) in enumerate(COMMANDS.items()):
    app.command(f"flows.cli.{_module}:{_name}", name=_name, help=_help, sort_key=_place, version_flags=())


def flags(command: str) -> list[str]:
    arguments = app[command].assemble_argument_collection(default_parameter=app.default_parameter)
    return [name for argument in arguments for name in argument.names if name.startswith("--")]


def parse(words: Sequence[str]) -> Callable[[], int | None]:
    """The call that a command line asks for."""
    if not words:
        raise InputError(f"Name a command: {', '.join(COMMANDS)}.")
    try:
        command, given, _ = app.parse_args(words, exit_on_error=False, print_error=False)
    except CycloptsError as error:
        raise InputError(str(error)) from None
    return partial(command, *given.args, **given.kwargs)
