"""XML and YAML, within limits that keep a small file from growing into a huge one."""

import re
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ParseError, TreeBuilder

import yaml
from defusedxml import DefusedXmlException
from defusedxml.ElementTree import DefusedXMLParser

from scenewise.errors import InputError
from scenewise.io.text import MAX_DEPTH, TOO_DEEP, at, read_bytes, read_start, read_text

MAX_YAML_BYTES = 10**6


class _Builder(TreeBuilder):
    depth = 0

    def start(self, tag: str, attrs: dict[str, str], /) -> Element:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise InputError(TOO_DEEP)
        return super().start(_plain(tag), {_plain(key): value for key, value in attrs.items()})

    def end(self, tag: str, /) -> Element:
        self.depth -= 1
        return super().end(_plain(tag))


def read_xml(path: Path) -> Element:
    """Return an XML file's root, with the names of tags and attributes in lower case and without namespaces."""
    content = _utf8_or_as_declared(read_bytes(path)).lstrip()
    with at(path):
        if not content:
            raise InputError("the file is empty")
        parser = DefusedXMLParser(target=_Builder())
        parser.parser.specified_attributes = True  # a DTD's default would be copied into every element
        try:
            parser.feed(content)
            root: Element = parser.close()
        except DefusedXmlException as error:
            raise InputError("not valid XML for labels: it declares entities, which are never expanded") from error
        except InputError:
            raise
        except (ParseError, ValueError, LookupError) as error:
            raise InputError(f"not valid XML: {error}") from error
    return root


def root_tag(path: Path) -> str:
    """Return the name of an XML file's root from its first lines, even if the rest is damaged."""
    found = re.search(r"<(?:\w+:)?(\w+)", re.sub(r"(?s)<!--.*?(-->|$)", "", read_start(path)))
    return found[1].lower() if found else ""


def xml_text(text: str) -> str:
    """Return the text with a mark in place of each character that XML cannot hold."""
    return re.sub("[\0-\x1f\ud800-\udfff\ufffe\uffff]", "\ufffd", text)


def read_yaml(path: Path) -> Any:
    """Return the value in a YAML file. Every scalar is a string, so classes named `no` or `010` keep their names."""
    text = read_text(path, MAX_YAML_BYTES)
    try:
        with at(path):
            if not text.strip():
                raise InputError("the file is empty")
            _check_growth(text)
        return yaml.load(text, Loader=yaml.BaseLoader)
    except yaml.YAMLError as error:
        line = f", line {mark.line + 1}" if (mark := getattr(error, "problem_mark", None)) else ""
        raise InputError(f"{path}{line}: not valid YAML: {getattr(error, 'problem', 'a bad character')}") from error
    except InputError:
        raise
    except (ValueError, OverflowError) as error:  # an escape beyond Unicode
        raise InputError(f"{path}: not valid YAML: {error}") from error


def _utf8_or_as_declared(content: bytes) -> bytes | str:
    """dlib declares ISO-8859-1 whatever it writes, so a declaration counts only for what is not UTF-8."""
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        return content


def _plain(name: str) -> str:
    return name.rpartition("}")[2].lower()


def _check_growth(text: str) -> None:
    """Measure the document as if its aliases were written out, without building it."""
    size, sizes, opened = 0, dict[str | None, int](), []
    for event in yaml.parse(text, Loader=yaml.BaseLoader):
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, size))
            size += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = size - before
        elif isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = len(event.value) + 1
            size += sizes[event.anchor]
        elif isinstance(event, yaml.AliasEvent):
            size += sizes.get(event.anchor, 0)
        if len(opened) > MAX_DEPTH:
            raise InputError(TOO_DEEP)
        if size > MAX_YAML_BYTES:
            raise InputError(f"with its aliases expanded it is over the limit of {MAX_YAML_BYTES // 10**6} MB")
