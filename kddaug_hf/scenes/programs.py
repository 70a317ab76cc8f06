"""Functional programs, as CLEVR has them: reading their dialects, and their compact forms."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from kddaug_hf.arrays import flat, list_lengths, offsets
from kddaug_hf.errors import KddaugError
from kddaug_hf.limits import MOST_NODES
from kddaug_hf.nesting import load_json

_NODE, _FIELD, _VALUE = "\x1e", "\x1f", "\x1d"


class Node(NamedTuple):
    """`inputs` are the positions of earlier nodes. The last node of a program is its root."""

    function: str
    inputs: tuple[int, ...] = ()
    value_inputs: tuple[str, ...] = ()


Program = Sequence[Node]


def read_program(place: str, given: Any) -> list[dict[str, Any]]:
    """A source's program, in any of CLEVR's three dialects, as the `program` column has it."""
    try:
        given = load_json(given, f"{place}: `program`") if isinstance(given, str) else given
        if not isinstance(given, list) or not 0 < len(given) <= MOST_NODES:
            raise KddaugError(f"{place}: `program` must be a list of 1 to {MOST_NODES} nodes.")
        program = []
        for position, node in enumerate(given):
            function = node.get("function") or node["type"]
            inputs = node["inputs"]
            values = node.get("value_inputs") or node.get("side_inputs") or []
            texts = [function, *values] if isinstance(values, list) else [None]
            if not all(isinstance(text, str) and text.isprintable() for text in texts):
                raise KddaugError(
                    f"{place}: node {position} of the program has a function or a value that is not text."
                )
            if len(inputs) > 2 or not all(type(i) is int and 0 <= i < position for i in inputs):
                raise KddaugError(
                    f"{place}: node {position} of the program must take at most two earlier nodes, by number."
                )
            function, *values = (text.strip().lower() for text in (function, *values))
            program.append({"function": function, "inputs": list(inputs), "value_inputs": values})
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise KddaugError(f"{place}: each node of `program` needs a `function` and its `inputs`.") from error
    return program


def program_texts(column: Any) -> pa.Array:
    """Each program as one string, which `parse_node` reads after `split_nodes`."""
    programs = flat(column)
    if programs.null_count:
        raise KddaugError(f"The engine runs programs, and {programs.null_count:,} of these questions have none.")
    nodes = programs.flatten()
    values = pc.binary_join(nodes.field("value_inputs"), _VALUE)
    inputs = nodes.field("inputs").cast(pa.list_(pa.string()))
    texts = pc.binary_join_element_wise(nodes.field("function"), values, pc.binary_join(inputs, " "), _FIELD)
    return pc.binary_join(pa.ListArray.from_arrays(pa.array(offsets(list_lengths(programs)), pa.int32()), texts), _NODE)


def split_nodes(text: str) -> list[str]:
    return text.split(_NODE)


def parse_node(text: str) -> tuple[str, list[int]]:
    """The name of a node's module, such as `filter_color[red]`, and its inputs."""
    function, values, inputs = text.split(_FIELD)
    return f"{function}[{values.replace(_VALUE, ',')}]" if values else function, [int(i) for i in inputs.split()]
