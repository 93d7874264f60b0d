"""Imports point one way between the parts of the package."""

import re
from graphlib import TopologicalSorter
from pathlib import Path

import nmtlib

# These reach up, from names that users import: a parser's files have names and are downloaded,
# and `fit` chooses the engine.
UPWARD = {"text/parsers.py": "data", "text/stanza_parser.py": "data"}
UPWARD |= {"training/fitting.py": "fairseq_engine"}


def test_the_parts_import_each_other_in_no_circle():
    root, graph = Path(nmtlib.__file__).parent, {}
    for path in root.rglob("*.py"):
        name = path.relative_to(root).as_posix()
        part = name.partition("/")[0].removesuffix(".py")
        used = set(re.findall(r"^ *from nmtlib\.(\w+)", path.read_text("utf-8"), re.MULTILINE))
        graph.setdefault(part, set()).update(used - {part, UPWARD.get(name)})
    order = list(TopologicalSorter(graph).static_order())
    assert order.index("text") < order.index("models") < order.index("studies")
