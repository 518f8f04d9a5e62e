"""Random events in the life of a simulated monitor, and the truth that they leave behind."""

import io
import random
import shutil
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from cppol.store.store import Store
from tests.monitors import CLASSES, Site, cppol, day, traffic
from tests.pipeline.faults import fault_at, watched_writes

HEALTHY, FAR_ABOVE = (0.0, 0.02), (0.45, 0.45, 0.8)
WRONG_ALIAS = {"crypto": CLASSES[0]}

# What a version may be like: whether it knows the novel class, and the share of rows that it gets wrong.
KINDS = ((False, 0), (False, 0), (True, 0), (True, 0), (False, 1))

# The first value of each is where a monitor starts. A high limit keeps the samples small.
SETTINGS = {
    ("policy", "max_novel_mass"): (0.2, 0.15, 0.25),
    ("policy", "evidence_days"): (3, 0, 4),
    ("policy", "max_lag_days"): (2, 0, 3),
    ("policy", "min_accuracy"): (None, 0.6),
    ("policy", "min_coverage"): (None, 0.6),
    ("labeling", "monthly_budget"): (5000, 0, 150),
    ("labeling", "max_per_request"): (60, 20),
    ("labeling", "expire_days"): (3, 5),
    ("labeling", "days"): (None, ["mon", "thu"]),
    ("labeling", "second_opinions"): (True, False),
    ("labeling", "aliases"): (None, {"money back": "refund"}, WRONG_ALIAS),
    ("conformal", "alpha"): (None, 0.2),
    ("novel_mass", "method"): (None, "sequential"),
    ("data", "calibration_days"): (2, 3),
    ("data", "show"): (["text"], None),
}

WEIGHTS = {
    "night": 10,
    "answer": 10,
    "correct": 3,
    "remove_sheet": 2,
    "late_file": 4,
    "vanish": 2,
    "configure": 3,
    "copy": 1,
    "rerun": 2,
    "backfill": 2,
    "labels": 2,
    "cancel": 1,
    "prune": 1,
    "cut_night": 2,
    "blank_app": 1,
    "replace_pool": 2,
    "cumulative": 1,
    "point_elsewhere": 1,
    "future_night": 1,
    "release": 3,
    "canary": 2,
    "rollback": 2,
    "gather": 1,
    "compare": 2,
}
CRASH_CHANCE = OUTAGE_CHANCE = 0.15  # for each command


@dataclass
class Sheet:
    """The team's copy of a request's sheet."""

    rows: pd.DataFrame
    name: str
    done: int = 0  # lines filled in from the top
    renamed: bool = False


@dataclass
class Call:
    """A command that has just ended."""

    words: list[str]
    status: int
    err: str
    crashed: bool

    @property
    def restated(self):
        """Whether it surely took the answers in, and brought every night up to date with them."""
        return (
            self.status == 0
            and not self.crashed
            and not {"prune", "--dry-run", "compare", "gather"} & set(self.words)
        )


@dataclass
class Truth:
    labels: dict[str, str] = field(default_factory=dict)  # by id, which no two nights share
    pools: dict[str, pd.DataFrame] = field(default_factory=dict)  # by path, deleted ones too
    left_out: dict[str, Counter] = field(default_factory=dict)  # each file's other rows, by their cause
    cut: set[str] = field(default_factory=set)  # files that hold only the first rows of their day
    versions: dict[str, tuple[bool, int]] = field(default_factory=lambda: {"v0": KINDS[0]})
    sheets: dict[str, dict[str, str]] = field(
        default_factory=dict
    )  # the answers in labels/, by file and item


class Life:
    """One seed gives one series of events. `watcher` is told of each command, and of files that vanish.

    `judge` is None, "column", or a mock endpoint. Either is right about every row.
    """

    def __init__(self, folder, seed, watcher, judge=None):
        self.pick, self.rng, self.watcher = random.Random(seed), np.random.default_rng(seed), watcher
        self.folder, self.truth, self.log, self.events = folder, Truth(), [], Counter()
        self.random_anchors, self.id_only = seed % 2 == 0, seed // 2 % 2 == 0
        self.site = Site(folder / "monitor", "random" if self.random_anchors else "known-only")
        self.site.configure(compute={"workers": 1}, labeling={"discovery_rows": 5})
        self.site.configure(data={"where": {"app": "cards"}})
        for key, values in SETTINGS.items():
            self._set(*key, values[0])
        self.tonight, self.novel, self.visible = self.pick.choice((0, 25)), 0.0, True
        self.sheets, self.serving, self.judge = {}, {"v0": 1.0}, judge
        self.endpoint = None if judge == "column" else judge
        if self.endpoint:
            self.site.configure(judge={"url": judge.url, "model": "mock", "max_rows": 120, "parallel": 1})
        elif judge:
            self.site.configure(judge={"column": "llm"})

    def live(self, steps):
        for name in ["night", *self.pick.choices(list(WEIGHTS), list(WEIGHTS.values()), k=steps - 1)]:
            self.log.append(f"{name}:")
            self.events[name] += 1
            getattr(self, name)()

    @property
    def store(self):
        return Store.open(self.site.folder)

    # Traffic

    def night(self):
        self.tonight += self.pick.choices((1, 2, 12), (16, 2, 1))[0]
        if self._chance(0.35):
            self.novel = self.pick.choice(HEALTHY if self.novel in FAR_ABOVE else FAR_ABOVE)
            self.visible = self._chance(0.3)
        for _ in range(self.pick.choice((1, 1, 2))):
            self._add_pool(self.tonight, self.pick.choice((60, 120, 240)), self.novel)
        if self._chance(0.7):
            self._add_anchors(self.tonight)
        if self._chance(0.92):
            self._run(self.tonight)

    def late_file(self):
        number, stored = self._recent("ok"), self.store.manifest.nights
        if not self._files("pools", number):
            return
        if not self._files("anchors", number) and self._chance(0.5):
            self._add_anchors(number)
        # Only a scan from before the late file can tell that anchors with probabilities never sampled it.
        elif self.id_only or not self.random_anchors or self._anchors_were_read(number, stored):
            self._add_pool(number, self.pick.choice((300, 600)), self.pick.choice((0.0, 0.8, 0.8)))
        if self._chance(0.8):
            self._run(number, *self._flags("--redo"))

    def cut_night(self):
        """The export stops after three rows, and the rest of the day is mostly novel."""
        sizes = [brief.pool for brief in self.store.manifest.briefs(day(self.tonight - 27))]
        if sizes and min(sizes) >= 50:
            self.tonight += 1
            self.truth.cut.add(self._add_pool(self.tonight, 3, 0.0))
            self._run(self.tonight)

    def blank_app(self):
        """A release stops filling in `app`, for traffic that is mostly novel."""
        self.tonight += 1
        self._add_pool(self.tonight, 120, 0.0, blank=120)
        self._add_anchors(self.tonight)
        self._run(self.tonight)

    def replace_pool(self):
        """A night that was read is exported again, with fewer and other rows. No one runs it again."""
        number = self._recent("ok")
        if self._files("pools", number) and not self._files("anchors", number):
            self._delete(self._files("pools", number))
            self._add_pool(number, 59, 0.8)
            self._run(self.tonight)

    def cumulative(self):
        """Tomorrow's export has tonight's rows too."""
        files = self._files("pools", self.tonight)
        if (
            files
            and self._command(*self._range(self.tonight, self.tonight), "--direct", may_crash=False).status
            == 0
        ):
            rows = pd.concat([*(self.truth.pools[path] for path in files), traffic(self.rng, 30, 0.8)])
            if self.store.record().date == day(self.tonight) and len(rows) - 30 >= max(
                50, self.store.record().rows.pool
            ):
                self._refused(f"pools/{day(self.tonight + 1)}/all.parquet", rows, "repeats the rows")

    def point_elsewhere(self):
        """For one night, data.pools names another product's traffic."""
        self.tonight += 1
        path = self._add_pool(self.tonight, 120, 0.8)
        other = path.replace("pools/", f"other-{self.tonight}/")
        self.site.folder.write(other, self.site.folder.read(path))
        self.truth.pools[other], self.truth.left_out[other] = (
            self.truth.pools[path],
            self.truth.left_out[path],
        )
        self._set("data", "pools", f"other-{self.tonight}/{{date}}/*")
        result = cppol("run", self.site.location, "--date", day(self.tonight), "--direct")
        assert result.status or self.site.show(self.tonight)["verdict"] != "ok", "false ok for other traffic"
        self._set("data", "pools", None)
        self._command("run", "--date", day(self.tonight), "--direct", may_crash=False)

    def future_night(self):
        before = self.site.files()
        assert cppol("run", self.site.location, "--date", "2199-03-01", "--direct").status == 2
        assert self.site.files() == before, "stored a future night"

    def _refused(self, path, rows, words):
        self.site.folder.write(path, rows.drop(columns="label").assign(app="cards").to_parquet(index=False))
        call = self._command("run", "--date", day(self.tonight + 1), "--direct", may_crash=False)
        assert words in call.err, f"{path} was not refused"
        self.site.folder.delete(path)

    def vanish(self):
        """Deletes files between two runs of one command, so that nothing else can explain a new verdict."""
        number = self._recent("breach")
        words = self.pick.choice((("run", "--date", day(number)), self._range(number, number)))
        if self._command(*words, "--direct", may_crash=False).status == 0:
            before, pools = self.store, self._files("pools", number)
            anchors = self._files("anchors", number)
            groups = (pools[-1:], pools[:1], anchors, pools + anchors, self._files("anchors", number - 1))
            self._delete(self.pick.choice([*filter(None, groups), list(self.truth.sheets)]))
            self._command(*words, "--direct", may_crash=False)
            self.watcher.after_vanishing(before, self.store)

    # Versions of the model

    def release(self):
        self._serve({self._new_version(): 1.0})

    def canary(self):
        share = self.pick.choice((0.05, 0.2, 0.5))
        self._serve({max(self.serving, key=self.serving.get): 1 - share, self._new_version(): share})

    def rollback(self):
        self._serve({self.pick.choice(list(self.truth.versions)): 1.0})

    def gather(self):
        self._command("gather")

    def compare(self):
        """A candidate that knows the novel class has scored the last nights' pools."""
        numbers = [number for number in list(self.site.truth)[-3:] if self._files("pools", number)]
        frames = [
            self.truth.pools[path].assign(night=str(day(number)))
            for number in numbers
            for path in self._files("pools", number)
        ]
        if frames:
            rows = pd.concat(frames, ignore_index=True)
            outputs = traffic(self.rng, len(rows), classes=[*CLASSES, "crypto"]).filter(regex="^p_")
            pd.concat([rows[["id", "night"]], outputs], axis=1).to_parquet(
                file := self.folder / "new.parquet"
            )
            self._command("compare", "--candidate", file, *self.pick.choice((["--ask"], ["--ask"], [])))

    def _new_version(self):
        name = f"v{len(self.truth.versions)}"
        self.truth.versions[name] = self.pick.choice(KINDS)
        return name

    def _serve(self, shares):
        self.serving = shares
        self.log.append(f"  {[(name, share, self.truth.versions[name]) for name, share in shares.items()]}")
        self.night()

    def _as_served(self, frame):
        """Only a version that knows the novel class fills in its column."""
        names = self.rng.choice(list(self.serving), len(frame), p=list(self.serving.values()))
        knows, is_wrong = np.array([self.truth.versions[name] for name in names], bool).T
        columns = [f"p_{name}" for name in CLASSES]
        frame.loc[is_wrong, columns] = np.roll(frame.loc[is_wrong, columns].to_numpy(), 1, axis=1)
        chance = (knows * np.where(frame["label"] == "crypto", 0.9, 0.001)).astype(np.float32)
        frame[columns] = frame[columns].mul(1 - chance, axis=0)
        return frame.assign(model=names, p_crypto=np.where(knows, chance, np.float32("nan")))

    # The labeling team

    def answer(self):
        written = self.site.files("requests/")
        waiting = [
            request.sheet
            for request in self.store.manifest.requests[-6:]
            if request.sheet in written and (request.status == "open" or self._chance(0.2))
        ]
        for path in waiting:
            sheet = self.sheets[path] = self.sheets.get(path) or self._fill(path)
            if sheet.done < len(sheet.rows) and self._chance(0.85):
                half = self._chance(0.25)
                sheet.done = self.pick.randint(sheet.done + 1, len(sheet.rows)) if half else len(sheet.rows)
                self._save(sheet)
        if self._chance(0.6):
            self.labels()

    def correct(self):
        """Mends a sheet in its own file, or under a new name. Now and then the save is cut short."""
        begun = [sheet for sheet in self.sheets.values() if sheet.done]
        wrong = [sheet for sheet in begun if not sheet.rows["label"].equals(self._right(sheet.rows))]
        for sheet in wrong or self.pick.sample(begun, min(1, len(begun))):
            right = self._right(sheet.rows)
            if not sheet.renamed and self._chance(0.3):
                right = right.where(right == sheet.rows["label"], "?")
            elif self._chance(0.3):
                self._delete([sheet.name])
                sheet.name, sheet.renamed = sheet.name.replace(".csv", "-new.csv"), True
            sheet.rows["label"] = right
            self._save(sheet, cut=self._chance(0.2))
        if self._chance(0.6):
            self.labels()

    def remove_sheet(self):
        names = list(self.truth.sheets)
        self._delete(names if self._chance(0.3) else names[-1:])
        if self._chance(0.6):
            self.labels()

    # Whoever runs the monitor

    def configure(self):
        keys = [key for key in SETTINGS if not (self.endpoint and key == ("data", "show"))]  # it reads that
        for key in self.pick.sample(keys, 2):
            self._set(*key, value := self.pick.choice(SETTINGS[key]))
            self.log.append(f"  {'.'.join(key)} = {value}")
        if self.random_anchors and self._chance(0.2):  # the other way round would be a false declaration
            self._set("data", "anchor_sampling", value := self.pick.choice(("random", "known-only")))
            self.log.append(f"  data.anchor_sampling = {value}")

    def copy(self):
        """As `cp -r` does it: every file gets a new time."""
        old, new = self.site, self.folder / f"copy-{len(self.log)}"
        shutil.copytree(old.location, new, copy_function=shutil.copy)
        shutil.rmtree(old.location)
        self.site = Site(new, **old.settings)
        self.site.truth = old.truth

    def rerun(self):
        self._run(self._recent(), *self._flags("--redo"))

    def backfill(self):
        first = self._recent()
        last = min(first + self.pick.randint(0, 2), self.tonight)
        self._command(
            *self._range(first, last), "--direct", *self._flags("--redo", "--requests", "--dry-run")
        )

    def labels(self):
        self._command("labels")

    def cancel(self):
        if names := [request.id for request in self.store.manifest.requests if request.status == "open"]:
            self._command("requests", self.pick.choice(("--cancel", "--expire")), self.pick.choice(names))

    def prune(self):
        settings = self.site.settings
        least = settings["policy"]["evidence_days"] + settings["policy"]["max_lag_days"]
        self._command("prune", "--keep-days", least + settings["labeling"]["expire_days"])

    # Commands and crashes

    def _run(self, number, *flags):
        self._command("run", "--date", day(number), "--direct", *flags)

    def _command(self, name, *args, may_crash=True):
        words, crashed = [name, *map(str, args)], may_crash and self._chance(CRASH_CHANCE)
        if self.endpoint:
            self.endpoint.key = "another key" if self._chance(OUTAGE_CHANCE) else None
            self.log += ["  the judge is out for:"] if self.endpoint.key else []
        if crashed:
            kind = self.pick.choice(("kill", "kill", "full disk", "storage error"))
            point = self.pick.randrange(40 if name in ("run", "backfill") else 14)
            self.log.append(f"  {kind} at point {point} of:")
            self.events["crash"] += 1
        self.log.append(f"  cppol {' '.join(words)}")
        if not crashed:
            result = cppol(name, self.site.location, *args)
        elif kind == "kill":
            result = self._killed(point, name, *args)
        else:
            with fault_at(point, kind):
                result = cppol(name, self.site.location, *args)
        self.log[-1] += f" -> {result.status} {result.err!r}" if result.status else ""
        call = Call(words, result.status, result.err, crashed)
        self.watcher.after_command(self, call)
        return call

    def _killed(self, point, name, *args):
        """Puts the disk back as it was at this point, so that no clean-up after it counts."""
        passed, frozen = [], self.folder / "frozen"

        def visit(moment, path):
            passed.append(path)
            if len(passed) == point + 1:
                shutil.copytree(self.site.location, frozen)
                raise KeyboardInterrupt

        with watched_writes(visit):
            result = cppol(name, self.site.location, *args)
        if frozen.exists():
            shutil.rmtree(self.site.location)
            frozen.rename(self.site.location)
        return result

    # Files

    def _files(self, kind, number):
        return list(self.site.files(f"{kind}/{day(number)}/"))

    def _add_pool(self, number, rows, novel, blank=0):
        """The file is shared with another app, and spells this one's name in two ways."""
        name = f"part{len(self.truth.pools):03d}"
        frame = self._as_served(traffic(self.rng, rows, novel, visible=self.visible, prefix=f"{name}-"))
        if self.judge:
            frame = frame.assign(llm=frame["label"], text=frame["id"] + ": " + frame["label"])
        frame["app"], loans = self.rng.choice(["cards", "Cards "], rows), self.pick.choice((0, 40))
        others = traffic(self.rng, loans + blank, 0.8, prefix=f"{name}-other-")
        others["app"] = pd.Series(["loans"] * loans + [None] * blank, dtype=frame["app"].dtype)
        self.site.write_pool(number, pd.concat([frame, others]) if len(others) else frame, name)
        path = f"pools/{day(number)}/{name}.parquet"
        self.truth.pools[path], self.truth.left_out[path] = frame, Counter(where=loans, where_blank=blank)
        self.truth.labels.update(zip(frame["id"], frame["label"], strict=True))
        self.log.append(f"  {day(number)} gets {name}: {rows} rows, {novel:.0%} novel, {self.visible=}")
        return path

    def _add_anchors(self, number):
        """Drawn from the pool files that are there now."""
        rows = pd.concat(self.truth.pools[path] for path in self._files("pools", number))
        rows = rows if self.random_anchors else rows[rows["label"].isin(CLASSES)]
        rows = rows.sample(min(len(rows) // 2, self.pick.choice((15, 50))), random_state=self.rng)
        self.site.write_anchors(number, rows[["id", "label"]] if self.id_only else rows)
        self.log.append(f"  {day(number)} gets {len(rows)} anchors")

    def _anchors_were_read(self, number, stored):
        return day(number) in stored and self.store.record(day(number)).rows.anchors > 0

    def _delete(self, paths):
        for path in paths:
            self.site.folder.delete(path)
            self.truth.sheets.pop(path, None)
            self.log.append(f"  {path} is deleted")

    def _fill(self, path):
        """Most sheets get right answers. Some get a few skips, and some a known class for every novel row."""
        rows = pd.read_csv(io.BytesIO(self.site.folder.read(path)), dtype=str, keep_default_na=False)
        right, way = self._right(rows), self.pick.random()
        labels = right.replace(WRONG_ALIAS) if way < 0.2 else right
        skipped = self.rng.random(len(rows)) < (0.1 if way > 0.85 else 0)
        return Sheet(rows.assign(label=labels.mask(skipped, "?")), path.replace("requests/", "labels/"))

    def _right(self, rows):
        return rows["id"].map(self.truth.labels)

    def _save(self, sheet, cut=False):
        rows = sheet.rows.assign(label=sheet.rows["label"].where(sheet.rows.index < sheet.done, ""))
        rows = rows[: (sheet.done + 1) // 2] if cut else rows
        self.site.hand_in(rows, sheet.name.removeprefix("labels/"))
        given = rows[: sheet.done]
        self.truth.sheets[sheet.name] = dict(zip(given["item"], given["label"], strict=True))
        off = (given["label"] != self._right(given)).sum()
        self.log.append(
            f"  {sheet.name} has {len(given)} of {len(sheet.rows)} answers, {off} not right, {cut=}"
        )

    def _set(self, section, key, value):
        others = {name: old for name, old in self.site.settings.pop(section, {}).items() if name != key}
        self.site.configure(**{section: others | ({} if value is None else {key: value})})

    def _range(self, first, last):
        return "backfill", "--from", day(first), "--to", day(last)

    def _recent(self, verdict=None):
        """Mostly one of the last few nights, and with this verdict if one has it."""
        numbers = list(self.site.truth)
        numbers = numbers[-3:] if self._chance(0.85) else numbers
        judged = {brief.date for brief in self.store.manifest.briefs() if brief.verdict == verdict}
        return self.pick.choice([number for number in numbers if day(number) in judged] or numbers)

    def _flags(self, *flags):
        return [flag for flag in flags if self._chance(0.25)]

    def _chance(self, chance):
        return self.pick.random() < chance
