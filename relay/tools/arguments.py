"""A tool's arguments: one struct gives both its schema and its validation.

Declare a field as `Annotated[type, Meta(description=..., ge=..., le=..., max_length=...)]`, where the type
is str, int, bool, a Literal of strings, `Words`, a list of URLs or of such structs, or one of those or
None. A field whose name ends in an underscore is no argument: only the call path sets it.
"""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Generic, TypeVar

import msgspec
from msgspec import Meta, Struct, inspect

from relay.errors import BadValue, MalformedCall, option
from relay.evidence.notices import Notice, OwnWords, Say

Words = tuple[str, ...]
"""Sent as a comma-separated string or as a list."""

MAX_URLS_A_CALL = 10
MAX_WORDS = 100
MAX_WORD_CHARS = 300
# A URL may hold a comma, or a space that nobody escaped.
_BETWEEN_URLS = re.compile(r"[\n\r]|, |[, ](?=https?://)")


class Arguments(Struct, frozen=True, kw_only=True):
    def searched(self) -> str:
        """The text that the call would send to SearXNG."""
        return ""


class UrlArguments(Arguments, frozen=True, kw_only=True):
    """Of every tool that fetches a URL: the call path guards it, and enters a failure in the ledger."""

    url: Annotated[str, Meta(description="An http or https URL")]

    def extras(self) -> list[str]:
        """The parts of other arguments that the URL's site could come to see."""
        return []


class ManyUrlArguments(UrlArguments, frozen=True, kw_only=True):
    """`urls` may stand in for `url`. The call path guards each, and a refusal costs only that one."""

    url: Annotated[str, Meta(description="An http or https URL; a #fragment selects that part")] = ""
    urls: Annotated[list[str], Meta(max_length=MAX_URLS_A_CALL, description="Or several, in one budget")] = []
    refused_: dict[str, Any] = {}
    """The guard's error for each of `urls` that it stopped."""

    def __post_init__(self) -> None:
        if not (self.url or self.urls):
            raise ValueError("Missing `url`")


A = TypeVar("A", bound=Arguments)


class Signature(Generic[A]):
    def __init__(self, kind: type[A], unlisted: tuple[str, ...] = ()) -> None:
        self._kind = kind
        info = inspect.type_info(kind)
        assert isinstance(info, inspect.StructType)
        info.fields = tuple(field for field in info.fields if not field.name.endswith("_"))
        self._info = info
        self.schema = _schema(info)
        for name in unlisted:
            del self.schema["properties"][name]

    def decode(self, given: Mapping[str, object]) -> tuple[A, list[Notice]]:
        """Read arguments as models really write them. The notices say what was not taken as given."""
        notices: list[Notice] = []
        values = _tidy_struct(self._info, given, notices)
        try:
            return msgspec.convert(values, self._kind, strict=False), notices
        except msgspec.ValidationError as error:
            problem = str(error)[:300].replace("$.", "").replace("Object missing required field", "Missing")
            message = f"{problem}. Correct the arguments and call again."
            raise MalformedCall("arguments", message, for_person=f"{problem}.") from None


def _plain(kind: inspect.Type) -> tuple[inspect.Type, dict[str, Any]]:
    """A type without its metadata and its None, and what the metadata adds to a schema."""
    if isinstance(kind, inspect.Metadata):
        return _plain(kind.type)[0], kind.extra_json_schema or {}
    if isinstance(kind, inspect.UnionType):
        return _plain(next(member for member in kind.types if not isinstance(member, inspect.NoneType)))
    return kind, {}


def _schema(declared: inspect.Type) -> dict[str, Any]:
    """Flat on purpose: model providers reject `$ref`, `anyOf`, nullable unions and integer enums."""
    kind, extra = _plain(declared)
    schema: dict[str, Any]
    match kind:
        case inspect.StructType(fields=fields):
            schema = {"type": "object", "properties": {field.name: _property(field) for field in fields}}
            schema["required"] = [field.name for field in fields if field.required] or None
        case inspect.ListType(item_type=item, max_length=most):
            schema = {"type": "array", "items": _schema(item), "maxItems": most}
        case inspect.IntType(ge=least, le=most):
            schema = {"type": "integer", "minimum": least, "maximum": most}
        case inspect.LiteralType(values=values):
            schema = {"type": "string", "enum": list(values)}
        case inspect.BoolType():
            schema = {"type": "boolean"}
        case inspect.StrType() | inspect.VarTupleType():
            schema = {"type": "string"}
        case _:
            raise TypeError(f"no flat schema for {kind}")
    return {name: value for name, value in {**schema, **extra}.items() if value is not None}


def _property(field: inspect.Field) -> dict[str, Any]:
    stated = field.default and isinstance(field.default, str | int)
    return _schema(field.type) | ({"default": field.default} if stated else {})


def _tidy_struct(
    info: inspect.StructType, given: Mapping[str, object], notices: list[Notice]
) -> dict[str, object]:
    if unknown := len(given.keys() - {field.name for field in info.fields}):
        notices.append(Say.UNKNOWN_ARGUMENTS(n=unknown))
    values = {}
    for field in info.fields:
        value = given.get(field.name)
        # A search for the word "null" is still a search.
        absent = ("",) if field.required else ("", "null")
        if value is None or (isinstance(value, str) and value.strip().lower() in absent):
            continue
        if (value := _tidy(field.name, _plain(field.type)[0], value, notices)) is not None:
            values[field.name] = value
    notices[:] = dict.fromkeys(notices)
    return values


def _tidy(name: str, kind: inspect.Type, value: object, notices: list[Notice]) -> object:
    match kind, value:
        case inspect.StrType(), str() | int() | float() if not isinstance(value, bool):
            return _text(value)
        case inspect.LiteralType(values=values), _:
            if (word := _text(value).lower()) not in values:
                raise BadValue(name, f"must be one of: {', '.join(map(str, values))}")
            return word
        case inspect.BoolType(), str():
            return _text(value).lower()
        case inspect.IntType(ge=least, le=most), _:
            return _bounded(name, value, least, most, notices)
        case inspect.VarTupleType(), str() | list() | int() if not isinstance(value, bool):
            return _words(name, value)
        case inspect.ListType(item_type=inspect.StrType(), max_length=most), _:
            return _urls(name, value, most or MAX_URLS_A_CALL)
        case inspect.ListType(item_type=inspect.StructType() as item), _:
            listed = _unquoted(value)
            if not isinstance(listed, list):
                listed = [listed]
            return [_tidy_struct(item, one, notices) if isinstance(one, dict) else one for one in listed]
    return value


def _text(value: object) -> str:
    # JSON can carry half a surrogate pair, which UTF-8 cannot.
    return str(value).strip().encode(errors="replace").decode()


def _unquoted(value: object) -> object:
    """Some clients send a list as a string of JSON."""
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        try:
            return msgspec.json.decode(_text(value))
        except (msgspec.DecodeError, RecursionError):
            pass
    return value


def _bounded(
    name: str, value: object, least: int | None, most: int | None, notices: list[Notice]
) -> int | None:
    try:
        number = msgspec.convert(_text(value) if isinstance(value, str) else value, int, strict=False)
    except msgspec.ValidationError:
        raise BadValue(name, "must be a whole number") from None
    if most is not None and number > most:
        notices.append(Say.LOWERED(argument=OwnWords(name), option=OwnWords(option(name)), n=most))
        return most
    # Models fill in 0 for a number that they mean to leave out.
    return None if number == 0 and least else number


def _urls(name: str, value: object, most: int) -> list[str]:
    listed = _unquoted(value)
    items = listed if isinstance(listed, list) else _BETWEEN_URLS.split(_text(listed))
    urls = list(dict.fromkeys(filter(None, (_text(item) for item in items if item is not None))))
    if len(urls) > most:
        raise BadValue(name, f"takes at most {most} URLs")
    return urls


def _words(name: str, value: object) -> Words | None:
    listed = _unquoted(value)
    items = [item for item in (listed if isinstance(listed, list) else [listed]) if item is not None]
    words = tuple(word for item in items for word in map(str.strip, _text(item).split(",")) if word)
    if len(words) > MAX_WORDS or any(len(word) > MAX_WORD_CHARS for word in words):
        raise BadValue(name, f"takes at most {MAX_WORDS} items of {MAX_WORD_CHARS} characters")
    return words or None
