"""The settings that say where the user's rows are, and how to read them."""

import datetime as dt
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from cppol.config.kinds import Days, Text
from cppol.names import looks_catch_all, places_of, trimmed
from cppol.names.near_misses import NearMisses
from cppol.section import Section

UNDECIDED = "?"  # `init` writes it where only the user can tell


class Columns(Section):
    """Where each thing is in the user's files."""

    id: str = "id"  # "": the rows have none, and go by their numbers
    label: str = "label"
    model: str = "model"  # "": no column names the version
    prefix: str = "p_"
    suffix: str = ""
    probabilities: str | None = None  # one list, map or struct column, in place of a column per class
    classes: tuple[str, ...] = ()  # the order of a list column, or which columns are classes
    class_names: Text | None = None  # the column that lists each row's classes, in the order of its numbers
    ignore: tuple[str, ...] = ()  # entries among the probabilities that are no class
    logits: bool = False
    top_k: bool = False  # the probabilities name only each row's best few classes
    predicted: Text | None = None  # the top class, in a log that has no more
    confidence: Text | None = None  # its probability
    batched: bool = False  # a row may hold the outputs for several inputs
    catch_all: tuple[Text, ...] = ()  # classes of the model whose rows count as novel
    timestamp: Text | None = None  # cuts a table into nights
    timestamp_format: Text | None = None  # for strptime, where the order of day and month is not plain

    _bare_uuids: bool = False  # no setting: see `with_stored_spelling`

    @model_validator(mode="before")
    @classmethod
    def _suffix_alone(cls, given: object) -> object:
        return {"prefix": ""} | given if isinstance(given, dict) and given.get("suffix") else given

    @model_validator(mode="after")
    def _one_kind_of_log(self) -> Self:
        if self.confidence and not self.predicted:
            raise ValueError("confidence needs predicted, the column of the top class")
        if self.predicted and self.probabilities:
            raise ValueError("predicted is for a log that has no probabilities; remove one of the two")
        if self.batched and not self.outputs:
            raise ValueError("batched needs probabilities or predicted, the column that lists the outputs")
        if self.partial and len(self.classes) < 2:
            raise ValueError(
                "a log of the top classes does not show them all, so list every class of the model in "
                "data.columns.classes"
            )
        return self

    @property
    def partial(self) -> bool:
        """Whether the log leaves classes out."""
        return self.top_k or bool(self.predicted)

    @property
    def all_classes(self) -> list[str]:
        """Of a partial log. A catch-all need not be listed, unless it may be a slip for a class that is."""
        near, has_one = NearMisses(self.classes), any(map(looks_catch_all, self.classes))
        added = [name for name in self.catch_all if not (near.nearest(name) or places_of(name, self.classes))]
        if has_one and added == list(self.catch_all):
            added = []
        return [trimmed(name) for name in (*self.classes, *added)]

    def listing(self, classes: Iterable[str]) -> Self:
        """For a version with these classes."""
        return self.model_copy(update={"classes": tuple(classes)})

    @property
    def bare_uuids(self) -> bool:
        return self._bare_uuids

    def with_bare_uuids(self) -> Self:
        copy = self.model_copy()
        copy._bare_uuids = True
        return copy

    @property
    def catch_all_is_set(self) -> bool:
        """Whether the user has said which classes are catch-alls, if only with `[]`."""
        return "catch_all" in self.model_fields_set

    @property
    def outputs(self) -> str | None:
        """The column that shows a file to have the model's outputs, unless each class has its own."""
        return self.probabilities or self.predicted

    @field_validator("label", "probabilities")
    @classmethod
    def _chosen(cls, name: str | None) -> str | None:
        """`init` leaves these blank where several columns could be meant."""
        if name == "":
            raise ValueError("is blank; write the name of its column")
        return name

    @field_validator("model")
    @classmethod
    def _decided(cls, name: str) -> str:
        if name == UNDECIDED:
            raise ValueError(
                'is not chosen yet; write the column that names your model\'s version, or "" if none does'
            )
        return name

    @field_validator("timestamp_format")
    @classmethod
    def _names_a_day(cls, form: str | None) -> str | None:
        moment = dt.datetime(2026, 3, 21, tzinfo=dt.UTC)
        with suppress(ValueError, re.error):
            if not form or dt.datetime.strptime(moment.strftime(form), form).date() == moment.date():  # noqa: DTZ007
                return form
        raise ValueError(
            'must give the year, month and day in the codes of strptime, as "%d/%m/%Y %H:%M" does'
        )


class Csv(Section):
    header: tuple[Text, ...] = ()  # the columns of a file that has no header row
    backslash: bool = False  # a quote inside a cell is escaped, not doubled


class ModelVersion(Section):
    classes: Annotated[tuple[str, ...], Field(min_length=2)]


class Data(Section):
    anchor_sampling: Literal["random", "known-only"]
    anchors: Text = "anchors/{date}/*"
    pools: Text = "pools/{date}/*"
    where: dict[Text, Annotated[tuple[bool | int | str, ...], Field(min_length=1)]] = {}
    calibration_days: Days = 28
    show: tuple[str, ...] = ()
    text: Text | None = None  # the column that topics are found in; by default the first of `show`
    embedding: Text | None = None  # in its place; by default score.embedding
    max_rejected: Annotated[float, Field(ge=0, lt=0.5)] = 0.001
    vouch: tuple[str, ...] = ()  # failed data checks that the user has looked into
    drop_repeats: bool = False  # a row that is delivered again, unchanged, counts once
    columns: Columns = Columns()
    models: dict[Text, ModelVersion] = {}  # by the value of the `model` column
    csv: Csv = Csv()

    _stored_lists: Mapping[str, tuple[str, ...]] = {}  # no setting: see `cppol.inputs.pool.as_stored`

    @field_validator("where", mode="before")
    @classmethod
    def _lists_of_values(cls, where: object) -> object:
        if not isinstance(where, dict):
            return where
        lists = {key: value if isinstance(value, list | tuple) else [value] for key, value in where.items()}
        if not all(isinstance(value, str | int) for values in lists.values() for value in values):
            raise ValueError('takes text, whole numbers, true or false, as in { "meta.app" = "cards" }')
        return lists

    @property
    def class_lists(self) -> dict[str, tuple[str, ...]]:
        """By a version's name. `columns.classes` serves any other version."""
        return {**self._stored_lists, **{trimmed(name): one.classes for name, one in self.models.items()}}

    def with_stored_lists(self, lists: Mapping[str, tuple[str, ...]]) -> Self:
        copy = self.model_copy()
        copy._stored_lists = lists
        return copy

    @property
    def text_column(self) -> str | None:
        return self.text or next(iter(self.show), None)
