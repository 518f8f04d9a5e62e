"""The order of a run: take answers in, redo each stale night from the oldest on, commit, and deliver."""

import datetime as dt
import logging
from contextlib import suppress

from cppol import phrases
from cppol.errors import BusyError, CppolError, NoRowsError
from cppol.inputs.night_files import NightFiles, require_input
from cppol.judge.screening import forget_replies
from cppol.labels.table import labels_of
from cppol.pipeline import staleness
from cppol.pipeline.deliver import send_notices
from cppol.pipeline.monitor import OpenMonitor
from cppol.pipeline.staleness import Scope, Work
from cppol.pipeline.steps import Steps
from cppol.records.manifest import Failure
from cppol.requests.asking import age_requests
from cppol.store.store import Store
from cppol.views.advice import advised
from cppol.views.notices import announce

log = logging.getLogger(__name__)
_REDO = "With --redo, a night is made again from the files that are there."


class ForwardPass:
    """One run over a monitor. A night that fails stops no other."""

    def __init__(self, monitor: OpenMonitor, scope: Scope, steps: Steps) -> None:
        self.monitor = self._committed = monitor
        self._failures_before = monitor.store.manifest.failures
        self.done: list[Work] = []
        self.errors: dict[dt.date, Exception] = {}
        self._lacking_input: dict[dt.date, str] = {}  # stored nights that lack input, and what they lack
        self._config, self._scope, self._steps = monitor.config, scope, steps

    def run(self) -> OpenMonitor:
        scope, store = self._scope, self.monitor.store
        if scope.read and not store.manifest.nights:  # an earlier try may have had the wrong date
            store = store.but(failures={})
        try:
            self.monitor = self.monitor.with_store(
                *self._steps.take_answers(store, self._config, scope.tonight)
            )
            answered = dict(self.monitor.store.manifest.answers.items() - store.manifest.answers.items())
            self._scope = scope.with_second_look(self.monitor.store, self._config, answered)
            for night in sorted(scope.read | self._scope.again | store.manifest.nights.keys()):
                try:
                    self._update(night)
                except Exception as error:
                    self._note_failure(night, error)
            self._commit(last=True)
        except Exception as error:
            if not scope.tonight:
                raise
            self.monitor, self.errors = self._committed, {}
            self._note_failure(scope.tonight, error)
            try:
                self._commit(last=True)
            except CppolError:  # the notice goes out even when the failure is the store's own
                send_notices(self.monitor)
                return self.monitor
        if self._lacking_input:
            night, others = min(self._lacking_input), len(self._lacking_input) - 1
            also = f" So do {phrases.plural(others, 'later night')}." if others else ""
            problem = f"{self._lacking_input[night]} Night {night} stands as it was stored.{also} {_REDO}"
            self.monitor = self.monitor.with_store(self.monitor.store, [problem])
        return self._publish()

    def _update(self, night: dt.date) -> None:
        """Scan, measure and judge a night as far as it is stale, and then open its requests."""
        config, scope, steps, store = self._config, self._scope, self._steps, self.monitor.store
        files = None
        if scope.reads(night, self.done, config):
            files = scope.with_redo(steps.find_inputs(store, config, night))
        work = staleness.work(night, files, scope, store, config)
        if work and night != scope.tonight and (night in scope.read or work.action == "scan"):
            log.info("Night %s: %s", night, work.reason)
        if work and files and work.action == "scan":
            self._commit()  # so that a crash in a long scan loses no earlier night
            try:
                store = self._scan(files)
            except NoRowsError as error:
                old = store.manifest.nights.get(night)
                if (
                    not old
                    or files.redo
                    or (night == scope.tonight and not old.fingerprint.is_of(files.source))
                ):
                    raise
                self._lacking_input[night], store = str(error), self.monitor.store
                work = staleness.work(night, None, scope, store, config)
        if work and work.action != "scan":
            store = steps.judge(store, config, night, None, self._today(night))
        # Judging from the store again cannot mend a night whose input failed.
        if (failure := store.manifest.failures.get(night)) and (files or (work and not failure.of_input)):
            store = store.but(failures={d: f for d, f in store.manifest.failures.items() if d != night})
        if night in scope.ask and (work or night == scope.tonight or night not in scope.read):
            store = self._ask(store, night)
        # New answers can bring warnings to any night, and only the run's own is printed.
        stored, before = store.manifest.nights[night], self.monitor.store.manifest.nights.get(night)
        answered = before and before.basis.answers != stored.basis.answers
        self.monitor = self.monitor.with_store(
            store, labels_of(store, config, night).problems if answered else ()
        )
        self.done += [work] if work else []

    def _scan(self, files: NightFiles) -> Store:
        config, steps, store = self._config, self._steps, self.monitor.store
        require_input(store, config, files)
        prepared = steps.calibrate(store, config, files)
        try:
            new = steps.validate(prepared, steps.scan(prepared.jobs(), config.compute))
            if prepared.setup.judged:
                is_backfill = bool(self._scope.read) and not self._scope.tonight
                new = steps.screen(store, config, files.night, new, not is_backfill)
            return steps.judge(store, config, files.night, new, self._today(files.night))
        except BaseException:
            store.discard(files.night)
            raise

    def _ask(self, store: Store, night: dt.date) -> Store:
        config, today = self._config, self._today(night)
        store = self._steps.request_labels(age_requests(store, config, today), config, night, today)
        if staleness.work(night, None, self._scope, store, config):  # it drew rows that have answers
            store = self._steps.judge(store, config, night, None, today)
        record = advised(store.record(night), store.manifest, config)
        return store.with_night(record, store.manifest.nights[night])

    def _today(self, night: dt.date) -> dt.date:
        """The date by which requests age. It comes from the nights that are run, and never from the clock."""
        in_backfill = night in self._scope.ask & self._scope.read
        return self._scope.tonight or (night if in_backfill else self.monitor.store.manifest.present(night))

    def _note_failure(self, night: dt.date, error: Exception) -> None:
        if isinstance(error, BusyError):
            raise error
        self.monitor.store.refuse_if_overtaken()  # a run that committed first has deleted this one's files
        self.errors[night] = error
        store, scope = self.monitor.store, self._scope
        old = store.manifest.failures.get(night)
        failure = Failure(
            cause=announce.cause(error),
            nightly=night == scope.tonight or bool(old and old.nightly),
            of_input=scope.reads(night, self.done, self._config) or bool(old and old.of_input),
        )
        failures = {**store.manifest.failures, night: failure}
        self.monitor = self.monitor.with_store(store.but(failures=failures))

    def _commit(self, last: bool = False) -> None:
        """Commit the work so far, with its notices. Only the last commit tells of verdicts and failures."""
        store, config, tonight = self.monitor.store, self._config, self._scope.tonight
        if last and not self._scope.read and store.manifest.nights:
            store = age_requests(store, config, max(store.manifest.nights))
        notices = announce.of_requests(self._committed.store.manifest, store, config)
        if last and not self.monitor.quiet:
            if tonight not in self.errors:
                store, verdicts = announce.of_verdicts(store, config)
                notices += verdicts
            notices += announce.of_failures(self.errors, self._failures_before, tonight)
        self.monitor = monitor = self.monitor.with_store(store).with_notices(notices)
        self.monitor = self._committed = monitor.with_store(self._steps.commit(monitor.store))

    def _publish(self) -> OpenMonitor:
        monitor, steps = self.monitor, self._steps
        try:
            monitor = steps.deliver(monitor)
            monitor = monitor.with_store(steps.commit(monitor.store))
        except Exception as error:
            with suppress(CppolError):  # a sheet that cannot be written must not hold back other news
                steps.draw_report(steps.commit(send_notices(monitor).store), monitor.config)
            if self._scope.tonight not in self.errors or not isinstance(error, CppolError):
                raise
        monitor.store.sweep()
        if monitor.config.judge:
            forget_replies(monitor.store, monitor.config)
        if monitor.store.manifest.nights or monitor.store.manifest.failures:
            steps.draw_report(monitor.store, monitor.config)
        return monitor
