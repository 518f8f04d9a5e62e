"""Small simulated monitors, and the command line to drive them."""

import contextlib
import datetime as dt
import io
import json
from dataclasses import dataclass

import numpy as np
import pandas as pd
import tomlkit
from scipy.special import softmax

from cppol.quality.trust import PREDICTION_CHECK
from cppol.records.base import seed
from cppol.store.folders import open_folder
from cppol.store.store import Store
from flows.cli.main import main

CLASSES = ["billing", "delivery", "login", "refund", "warranty"]


def day(number):
    return dt.date(2026, 3, 1) + dt.timedelta(number - 1)


def traffic(rng, rows, novel=0.0, *, visible=True, classes=CLASSES, prefix="row"):
    """Simulated model outputs with their true labels. Invisible novel rows score like known ones."""
    truth = rng.integers(len(classes), size=rows)
    is_novel = rng.random(rows) < novel
    logits = rng.normal(size=(rows, len(classes)))
    logits[np.arange(rows), truth] += np.where(is_novel & visible, 0, 5)
    frame = pd.DataFrame(softmax(logits, axis=1).astype(np.float32), columns=[f"p_{c}" for c in classes])
    frame.insert(0, "label", np.where(is_novel, "crypto", np.array(classes)[truth]))
    frame.insert(0, "id", [f"{prefix}{number}" for number in range(rows)])
    return frame.assign(text=[f"message {number}" for number in range(rows)])


def with_mistakes(rng, frame, classes=CLASSES):
    """The same outputs, with 9% of the known rows given a random true class."""
    wrong = frame["label"].isin(classes) & (rng.random(len(frame)) < 0.09)
    frame.loc[wrong, "label"] = rng.choice(classes, wrong.sum())
    return frame


@dataclass
class Result:
    status: int
    out: str
    err: str


def cppol(*args):
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            status = main([str(arg) for arg in args])
        except SystemExit as stop:
            status = stop.code
    return Result(status, out.getvalue(), err.getvalue())


class Site:
    """A monitor, with the truth about its pools so that tests can play the labeling team.

    The model of `traffic` is almost never wrong, and a `sure` monitor vouches for that, as its user would.
    """

    def __init__(self, location, sampling="known-only", *, sure=True, **sections):
        self.sure = sure
        self.location, self.folder, self.truth = str(location), open_folder(str(location)), {}
        self.settings = {"name": "test", "data": {"anchor_sampling": sampling}}
        self.configure(**sections)

    def configure(self, **sections):
        for name, value in sections.items():
            self.settings[name] = self.settings.get(name, {}) | value if isinstance(value, dict) else value
        data = self.settings["data"]
        vouched = {"data": data | {"vouch": [*data.get("vouch", ()), PREDICTION_CHECK]}} if self.sure else {}
        self.folder.write("cppol.toml", tomlkit.dumps(self.settings | vouched).encode())

    def write_anchors(self, number, frame, name="anchors"):
        self.folder.write(f"anchors/{day(number)}/{name}.parquet", frame.to_parquet(index=False))

    def write_pool(self, number, frame, name="pool"):
        self.truth.setdefault(number, {}).update(zip(frame.get("id", ()), frame["label"], strict=False))
        self.folder.write(
            f"pools/{day(number)}/{name}.parquet", frame.drop(columns="label").to_parquet(index=False)
        )

    def add_day(self, number, novel=0.0, *, anchors=600, pool=3000, visible=True, **columns):
        rng = np.random.default_rng(seed(number, novel))
        self.write_pool(number, traffic(rng, pool, novel, visible=visible).assign(**columns))
        if anchors:
            share = novel if self.settings["data"]["anchor_sampling"] == "random" else 0
            frame = traffic(rng, anchors, share, visible=visible, prefix="anchor")
            self.write_anchors(number, frame.assign(**columns))

    def command(self, name, *args):
        result = cppol(name, self.location, *args)
        assert result.status == 0, result.err
        return result

    def try_run(self, number, *args):
        return cppol("run", self.location, "--date", day(number), "--direct", *args)

    def run(self, number):
        return json.loads(self.command("run", "--date", day(number), "--direct", "--json").out)

    def show(self, number, *args):
        return json.loads(self.command("show", "--date", day(number), "--json", *args).out)

    def backfill(self, first, last, *args):
        return cppol("backfill", self.location, "--from", day(first), "--to", day(last), "--direct", *args)

    def requests(self, purpose=None):
        found = json.loads(self.command("requests", "--json").out)
        return [request for request in found if purpose in (None, request["purpose"])]

    def filled(self, request):
        """The request's sheet with every true label in it."""
        sheet = pd.read_csv(io.BytesIO(self.folder.read(request["sheet"])), dtype=str, keep_default_na=False)
        store = Store.open(self.folder)
        stored = next(one for one in store.manifest.requests if one.id == request["id"])
        items = store.body(stored).items
        return sheet.assign(
            label=[self.truth[((it.night or stored.night) - day(0)).days][it.id] for it in items]
        )

    def hand_in(self, sheet, name="answers.csv"):
        self.folder.write(f"labels/{name}", sheet.to_csv(index=False).encode())

    def answer(self, request):
        self.hand_in(self.filled(request), f"{request['id']}.csv")

    def answer_all(self):
        for request in Store.open(self.folder).manifest.requests:
            if request.status == "open":
                self.answer(request.model_dump())

    def files(self, prefix=""):
        return {entry.path: entry.version for entry in self.folder.list(prefix)}

    def predictions(self, number):
        scan = Store.open(self.folder).manifest.nights[day(number)].scan
        parts = self.folder.list(f"{scan}/predictions/")
        return pd.concat([pd.read_parquet(io.BytesIO(self.folder.read(part.path))) for part in parts])


def figures(record):
    """A record without what depends on the way there."""
    return {
        key: value
        for key, value in record.items()
        if key not in ("revision", "requests", "next_action", "later_actions")
    }
