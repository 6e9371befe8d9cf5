"""Builds JSON data from libyaml's events.

PyYAML's own composer recurses in C with no limit, so deep input would crash the process.
"""

import re
from collections.abc import Callable
from typing import Any

import yaml
from yaml import AliasEvent, MappingEndEvent, MappingStartEvent, ScalarEvent, SequenceEndEvent, StreamEndEvent

from fleettree.errors import BadInput, Location, bad_input
from fleettree.formats.json_text import Json
from fleettree.formats.limits import MAX_ALIAS_EXPANSION, MAX_NESTING, MIB, TOO_DEEP, VALUE_OVERHEAD
from fleettree.formats.yaml_scalars import TAG_PREFIX, key_text, plain_key, plain_value, tagged_value

Lines = dict[tuple[str | int, ...], int]

_ESCAPE = re.compile(r"\\.")


class Builder:
    """Reads the documents of one file, which share one allowance for aliases."""

    def __init__(self, file: str, unique_keys: bool = False) -> None:
        self._file = file
        self._unique_keys = unique_keys
        self._expanded = 0

    def build(self, text: str, first_line: int) -> tuple[Any, Location]:
        """The value of one document, None if it is blank, and where it starts."""
        self._text, self._first_line = text, first_line
        self._anchors: dict[str, list[Any]] = {}
        try:
            self._next = _event_reader(text)
            return self._document()
        except yaml.MarkedYAMLError as error:
            raise self._syntax_error(error) from None
        except yaml.reader.ReaderError as error:
            line = first_line + text.encode()[: error.position].count(b"\n")
            message = f"broken YAML: the character U+{error.character:04X} is not allowed"
            raise bad_input(message, Location(self._file, line)) from None
        except UnicodeError:
            raise bad_input("the text is not valid Unicode", Location(self._file, first_line)) from None

    def _document(self) -> tuple[Any, Location]:
        self._next()
        if type(self._next()) is StreamEndEvent:
            return None, Location(self._file, self._first_line)
        root = self._next()
        value = self._node(root, 1)
        self._next()
        if type(after := self._next()) is not StreamEndEvent:
            raise self._error("a new document starts here; put a line of --- before it", after)
        return value, self._place(root.start_mark)

    def _node(self, event: Any, depth: int) -> Any:
        kind = type(event)
        if kind is AliasEvent:
            return self._alias(event, depth)
        if event.anchor:
            slot = self._anchors[event.anchor] = []
        if kind is ScalarEvent:
            value = self._scalar(event, plain_value)
        elif depth > MAX_NESTING:
            raise self._error(TOO_DEEP, event)
        else:
            value = self._mapping(depth + 1) if kind is MappingStartEvent else self._sequence(depth + 1)
        if event.anchor:
            slot.append(value)
        return value

    def _scalar(self, event: Any, read_plain: Callable[[str], Any]) -> Any:
        try:
            if event.tag:
                return tagged_value(event.tag, event.value)
            if not event.style:
                return read_plain(event.value)
        except ValueError as error:
            raise self._error(str(error), event) from None
        if event.style == '"' and "/" in event.value:
            self._refuse_escaped_slash(event)
        return event.value

    def _refuse_escaped_slash(self, event: Any) -> None:
        if "\\/" in _ESCAPE.findall(self._text, event.start_mark.index, event.end_mark.index):
            raise self._error("broken YAML: kubectl does not know the escape \\/; write /", event)

    def _sequence(self, depth: int) -> list[Any]:
        items = []
        while type(event := self._next()) is not SequenceEndEvent:
            items.append(self._node(event, depth))
        return items

    def _mapping(self, depth: int) -> Json:
        mapping: Json = {}
        written = set()
        while type(event := self._next()) is not MappingEndEvent:
            key = self._key(event, depth)
            value = self._node(self._next(), depth)
            if key == "<<" and _is_merge(event):
                self._merge(mapping, value, event)
                continue
            if self._unique_keys:
                if key in written:
                    raise self._error(f"the key {key!r} is given twice; remove one", event)
                written.add(key)
            mapping[key] = value
        return mapping

    def _key(self, event: Any, depth: int) -> str:
        if type(event) is ScalarEvent and not event.anchor and not event.tag:
            key: str = self._scalar(event, plain_key)
            return key
        try:
            return key_text(self._node(event, depth))
        except ValueError as error:
            raise self._error(str(error), event) from None

    def _merge(self, mapping: Json, sources: Any, event: Any) -> None:
        for source in reversed(sources) if isinstance(sources, list) else [sources]:
            if not isinstance(source, dict):
                raise self._error("<< takes a mapping or a list of mappings", event)
            mapping.update(source)

    def _alias(self, event: Any, depth: int) -> Any:
        slot = self._anchors.get(event.anchor)
        if slot is None:
            raise self._error("this alias has no anchor in its document; if it is text, quote it", event)
        if not slot:
            raise self._error(f"the anchor &{event.anchor} contains itself", event)
        return self._copy(slot[0], depth, event)

    def _copy(self, value: Any, depth: int, event: Any) -> Any:
        self._expanded += VALUE_OVERHEAD + (len(value) if isinstance(value, str) else 0)
        if self._expanded > MAX_ALIAS_EXPANSION:
            limit = MAX_ALIAS_EXPANSION // MIB
            raise self._error(f"aliases expand to more than {limit} MiB, which is the limit", event)
        if not isinstance(value, dict | list):
            return value
        if depth > MAX_NESTING:
            raise self._error(TOO_DEEP, event)
        if isinstance(value, list):
            return [self._copy(item, depth + 1, event) for item in value]
        return {self._copy(k, depth, event): self._copy(v, depth + 1, event) for k, v in value.items()}

    def _place(self, mark: Any) -> Location:
        return Location(self._file, self._first_line + mark.line)

    def _error(self, message: str, event: Any) -> BadInput:
        return bad_input(message, self._place(event.start_mark))

    def _syntax_error(self, error: yaml.MarkedYAMLError) -> BadInput:
        if "maximum nesting depth" in str(error.problem):
            # libyaml looks ahead, and so can meet its own, higher limit first.
            return bad_input(TOO_DEEP, self._place(error.problem_mark))
        message = f"broken YAML: {error.problem}"
        if error.context and error.context_mark:
            message += f" ({error.context} that starts on line {self._place(error.context_mark).line})"
        return bad_input(message, self._place(error.problem_mark))


def _event_reader(text: str) -> Callable[[], Any]:
    return yaml.CBaseLoader(text).get_event


def _is_merge(key: Any) -> bool:
    return type(key) is ScalarEvent and (key.tag == f"{TAG_PREFIX}merge" or not (key.tag or key.style))


def field_lines(text: str, first_line: int) -> Lines:
    """The line of each key and list item of a document that has been built already."""
    lines: Lines = {}
    next_event = _event_reader(text)

    def walk(event: Any, path: tuple[str | int, ...]) -> None:
        if not isinstance(event, yaml.CollectionStartEvent):
            return
        index = 0
        while not isinstance(child := next_event(), yaml.CollectionEndEvent):
            in_mapping = type(event) is MappingStartEvent
            field = (*path, _written_key(child) if in_mapping else index)
            lines[field] = first_line + child.start_mark.line
            walk(next_event() if in_mapping else child, field)
            index += 1

    next_event(), next_event()
    walk(next_event(), ())
    return lines


def _written_key(event: Any) -> str:
    if type(event) is AliasEvent:
        return f"*{event.anchor}"
    return str(event.value) if event.style or event.tag else plain_key(event.value)
