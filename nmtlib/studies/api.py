"""The book's page of public names, read from the source so that building it imports no torch."""

import ast
import doctest
import re
from collections.abc import Iterator
from pathlib import Path

import nmtlib

Definition = ast.FunctionDef | ast.ClassDef


def _find(dotted: str) -> Definition:
    module, _, name = dotted.rpartition(".")
    source = Path(nmtlib.__file__).parents[1].joinpath(*module.split(".")).with_suffix(".py")
    body = ast.parse(source.read_text("utf-8")).body
    return next(node for node in body if isinstance(node, Definition) and node.name == name)


def _docstring(node: Definition) -> Iterator[str]:
    examples = False
    for part in doctest.DocTestParser().parse(ast.get_docstring(node) or ""):
        if isinstance(part, doctest.Example):
            shown = part.source.strip().replace("\n", "\n... ")
            yield "```pycon\n" * (not examples) + f">>> {shown}\n{part.want}"
            examples = True
        elif part.strip():
            yield "```\n" * examples + f"{part}\n"
            examples = False
    yield "```\n" * examples


def _describe(node: Definition, name: str, level: int) -> str:
    text = f"{'#' * level} `{name}`\n\n"
    if isinstance(node, ast.FunctionDef):
        arguments = ast.unparse(node.args).removeprefix("self").removeprefix(", ")
        arguments = re.sub(r"(?<=\S)=", " = ", arguments)
        returns = f" -> {ast.unparse(node.returns)}" if node.returns else ""
        is_property = "property" in map(ast.unparse, node.decorator_list)
        call = node.name if is_property else f"{node.name}({arguments})"
        text += f"```{{code-block}} python\n:class: signature\n{call}{returns}\n```\n\n"
    text += "".join(_docstring(node))
    for member in node.body if isinstance(node, ast.ClassDef) else ():
        if (
            isinstance(member, ast.FunctionDef)
            and member.name[0] != "_"
            and ast.get_docstring(member)
        ):
            text += "\n" + _describe(member, f"{node.name}.{member.name}", level + 1)
    return text


def api_markdown(names: list[str]) -> str:
    """MyST for the dotted `names`, or without any for all that `import nmtlib` gives."""
    homes = {f"nmtlib.{name}": f"nmtlib.{home}.{name}" for name, home in nmtlib._HOMES.items()}
    homes = {name: name for name in names} or homes
    return "\n".join(_describe(_find(dotted), name, 2) for name, dotted in homes.items())
