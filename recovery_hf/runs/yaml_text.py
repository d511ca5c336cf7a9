"""Reading a user's YAML, within limits, and with no key lost."""

from typing import Any

import yaml

from recovery_hf.core.errors import RecoveryError

MAX_BYTES, MAX_DEPTH, MAX_VALUES = 250_000, 20, 100_000
_MAX_DIGITS = 100
_MERGE, _INT = "tag:yaml.org,2002:merge", "tag:yaml.org,2002:int"


def parse_yaml(text: str | bytes, name: str) -> Any:
    """`name` is what messages call the text."""
    if len(text) > MAX_BYTES:
        raise RecoveryError(f"{name} is over the limit of {MAX_BYTES:,} bytes for a config.")
    try:
        return yaml.load(text, _Loader)
    except _Refused as error:
        raise RecoveryError(f"{name}, {error}") from None
    except (yaml.YAMLError, ValueError, OverflowError) as error:
        raise RecoveryError(f"{name} is not valid YAML: {' '.join(str(error).split())}") from error


class _Refused(Exception):
    def __init__(self, place: Any, reason: str) -> None:
        super().__init__(f"line {place.start_mark.line + 1}: {reason}")


class _Loader(yaml.SafeLoader):
    def __init__(self, text: str | bytes) -> None:
        super().__init__(text)
        self._open = 0
        # Each finished node's number of values and its depth, with aliases written out.
        self._extent: dict[yaml.Node, tuple[int, int]] = {}

    def compose_node(self, parent: Any, index: Any) -> Any:
        event, too_deep = self.peek_event(), f"values are nested over the limit of {MAX_DEPTH} deep."
        if self._open > MAX_DEPTH:
            raise _Refused(event, too_deep)
        self._open += 1
        node: Any = super().compose_node(parent, index)
        self._open -= 1
        if isinstance(event, yaml.AliasEvent):
            if node not in self._extent:
                raise _Refused(event, "an alias stands inside the value that it names.")
            return node
        children = node.value if isinstance(node, yaml.SequenceNode) else []
        if isinstance(node, yaml.MappingNode):
            _refuse_repeated_keys(node)
            children = [child for entry in node.value for child in entry]
        values = 1 + sum(self._extent[child][0] for child in children)
        depth = 1 + max((self._extent[child][1] for child in children), default=-1)
        if values > MAX_VALUES:
            raise _Refused(
                event, f"with its aliases written out, this is over the limit of {MAX_VALUES:,} values."
            )
        if depth > MAX_DEPTH:
            raise _Refused(event, too_deep)
        self._extent[node] = values, depth
        return node

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        if node.tag == _INT and len(node.value) > _MAX_DIGITS:
            raise _Refused(node, f"a number is over the limit of {_MAX_DIGITS} digits.")
        try:
            return super().construct_object(node, deep)
        except (
            ValueError,
            LookupError,
            AttributeError,
            OverflowError,
        ):  # Each kind of value fails in its own way.
            kind = node.tag.rpartition(":")[2]
            raise _Refused(
                node, f"{node.value!r:.60} is no valid {kind}. If it is text, put quotes round it."
            ) from None


def _refuse_repeated_keys(node: yaml.MappingNode) -> None:
    lines: dict[str, int] = {}
    for key, _ in node.value:
        if isinstance(key, yaml.ScalarNode) and key.tag != _MERGE:
            if key.value in lines:
                raise _Refused(
                    key,
                    f"the key {key.value!r} is given twice, first on line {lines[key.value]}. Join the two.",
                )
            lines[key.value] = key.start_mark.line + 1
