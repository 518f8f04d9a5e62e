"""Reading and writing cppol.toml."""

import io
import re
import tomllib
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from typing import Any, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from cppol.config import SECRET_SECTIONS, Config
from cppol.config.patterns import has_date
from cppol.errors import InputError

_SAMPLING = (
    'Set it to "random" if the anchors are a uniform sample of each day\'s traffic, novel rows included, '
    'or to "known-only" if they were chosen in any other way. If unsure, that is the safe choice.'
)
_EXPECTED = {"model_type": "a [section]", "dict_type": "a [section]", "tuple_type": "a list in [brackets]"}
_MOST_PROBLEMS = 5


def parse_config(data: bytes, location: str) -> Config:
    """No message repeats a value from the sections that hold secrets."""
    try:
        settings = tomllib.loads(io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig").read())
    except UnicodeDecodeError:
        raise InputError(f"{location} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{location} is not valid TOML: {error}. Write key = value, with text in straight quotes, "
            "true and false in lower case, 0.05 for 5%, / in paths, plain spaces, and no ``` fence."
        ) from None
    settings.setdefault("data", {})  # so that the message is about anchor_sampling
    problems = [f"{key} should not be true or false." for key in _misplaced_booleans(settings, Config, "")]
    try:
        config = Config.model_validate(settings)
    except ValidationError as error:
        # A misspelt key comes first, since it is often why another is missing.
        errors = sorted(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
        problems = problems or list(dict.fromkeys(map(_explain, errors)))
    if problems:
        raise InputError(f"{location}: " + "\n  ".join(problems[:_MOST_PROBLEMS]))
    for key in ("anchors", "pools"):
        try:
            has_date(getattr(config.data, key))
        except InputError as error:
            raise InputError(f"{location}: data.{key}: {error}") from None
    return config


def _explain(error: ErrorDetails) -> str:
    place = [str(part) for part in error["loc"] if not isinstance(part, int)]
    key, kind, value = ".".join(place), error["type"], error["input"]
    if kind == "extra_forbidden":
        return _unknown(place, value)
    if key == "data.anchor_sampling":
        return f"{key} is {'missing' if kind == 'missing' else 'not valid'}. {_SAMPLING}"
    if kind == "missing":
        return f"{key} is missing. Add it."
    problem = re.sub(r"^(Input|String|Tuple) |^Value error, ", "", error["msg"])
    problem = f"should be {_EXPECTED[kind]}" if kind in _EXPECTED else problem
    if kind == "string_pattern_mismatch" and place[-1] == "url":
        problem = "should be an http:// or https:// address, with no user name or password"
    if kind.startswith("less_than") and max(error["ctx"].values()) <= 1:
        problem += " (5% is 0.05)"
    if isinstance(value, int | float) and place[0] not in SECRET_SECTIONS:
        return f"{key} is {value}, and {problem}."
    return f"{key}{(':' if kind == 'value_error' else '')} {problem}.".removeprefix(": ")


def _unknown(place: list[str], value: object) -> str:
    *parents, name = place
    if not re.fullmatch(r"[\w .-]{1,60}", name):  # it may be a secret, pasted in the wrong place
        return f"{_section(parents)} has a key that cppol does not know. Remove it."
    named = (["estimates", "metrics"], ["estimates", "fits"])
    generic = ["*" if parents[:at] in named else part for at, part in enumerate(parents)]
    known = list(_keys(Config, []))
    here = [key for key in known if key[:-1] == generic]
    what = f"[{'.'.join(place)}]" if isinstance(value, dict) else ".".join(place)
    unknown = f"{what} is an unknown {'section' if isinstance(value, dict) else 'key'}."
    for candidates, cutoff in ((here, 0.9), (known, 0.9), (here, 0.55), (known, 0.7)):
        for near in get_close_matches(name.lower(), [key[-1] for key in candidates], 1, cutoff):
            best = next(key for key in candidates if key[-1] == near)
            if best in here:
                return f"{unknown} Did you mean {near}?"
            return f"{unknown} Did you mean {near} in {_section(best[:-1])}?"
    return f"{unknown} {_section(parents).capitalize()} takes {', '.join(key[-1] for key in here)}."


def _section(place: list[str]) -> str:
    return f"[{'.'.join(place)}]".replace("*", "NAME") if place else "the top of the file"


def _model_in(annotation: Any) -> type[BaseModel] | None:
    kinds = (annotation, *get_args(annotation))
    return next((kind for kind in kinds if isinstance(kind, type) and issubclass(kind, BaseModel)), None)


def _keys(model: type[BaseModel], place: list[str]) -> Iterator[list[str]]:
    for name, field in model.model_fields.items():
        yield [*place, name]
        if inner := _model_in(field.annotation):
            yield from _keys(inner, [*place, name] + (["*"] if get_origin(field.annotation) is dict else []))


def _misplaced_booleans(value: object, annotation: Any, key: str) -> Iterator[str]:
    """Pydantic would read true as the number 1."""
    if key == "data.where":
        return
    model = None if get_origin(annotation) is dict else _model_in(annotation)
    if isinstance(value, bool) and bool not in (annotation, *get_args(annotation)):
        yield key
    elif isinstance(value, list):
        for item in value:
            yield from _misplaced_booleans(item, None, key)
    elif isinstance(value, Mapping):
        for name, item in value.items():
            if model is None or name in model.model_fields:
                inner = model.model_fields[name].annotation if model else _model_in(annotation)
                yield from _misplaced_booleans(item, inner, f"{key}.{name}".removeprefix("."))
