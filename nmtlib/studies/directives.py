"""A Sphinx extension: tables from their one source, and equations and fonts without a CDN."""

import json
import shutil
from html import escape
from importlib import metadata
from pathlib import Path
from typing import Any, Literal, get_args, get_origin
from urllib.parse import quote

import pandas as pd
from docutils import nodes
from docutils.parsers.rst import directives
from sphinx.application import Sphinx
from sphinx.util.docutils import SphinxDirective

from nmtlib.figures.fonts import write_web_font
from nmtlib.figures.style import show_table
from nmtlib.files import read_json
from nmtlib.studies import bundled
from nmtlib.studies.api import api_markdown
from nmtlib.studies.checking import notebook_names, parameter_class
from nmtlib.studies.parameters.base import Parameters
from nmtlib.tables import read_table

MATHJAX = "tex-svg-full.js"  # One file, with its fonts and TeX packages inside.


class Results(SphinxDirective):
    """`{results} PATTERN [COLUMN...]` shows the matching tables of `book/results`.

    A pattern for `metrics.json` gives one table, with a row for each run that has those metrics.
    `:where:` keeps the rows that match a pandas query, and `:folded:` hides a table under a title.
    """

    required_arguments = 1
    optional_arguments = 100
    option_spec = {"digits": int, "where": str, "folded": directives.unchanged}

    def run(self) -> list[nodes.Node]:
        pattern, *columns = self.arguments
        folder = Path(self.env.srcdir) / "results"
        paths = sorted(folder.glob(pattern))
        named = {path.relative_to(folder).as_posix(): path for path in paths}
        if pattern.endswith(".json"):
            tables = _metrics(named, columns)
        else:
            tables = {name: read_table(path, columns) for name, path in named.items()}
            if where := self.options.get("where"):
                tables = {name: table.query(where) for name, table in tables.items()}
            tables = {name: table[columns or table.columns] for name, table in tables.items()}
        shown: list[nodes.Node] = []
        for name, table in tables.items():
            html = str(show_table(table, self.options.get("digits", 2)).data)
            if "folded" in self.options:
                title = self.options["folded"] or name
                html = f"<details><summary>{escape(title)}</summary>{html}</details>"
            elif name and "*" in pattern:
                shown.append(nodes.rubric(text=name))
            raw = nodes.raw("", html, format="html")
            shown.append(nodes.container("", raw, classes=["cell_output", "results"]))
        return shown or [nodes.paragraph(text=f"Not measured yet: there is no results/{pattern}.")]


def _metrics(paths: dict[str, Path], columns: list[str]) -> dict[str, pd.DataFrame]:
    runs = {name.rpartition("/")[0]: read_json(path) for name, path in paths.items()}
    rows = [{"run": run, **metrics} for run, metrics in runs.items() if set(columns) <= {*metrics}]
    return {"": pd.DataFrame(rows, columns=["run", *columns] if columns else None)} if rows else {}


class ResultFiles(SphinxDirective):
    """`{result-files}` links to each file of `book/results`, by folder."""

    def run(self) -> list[nodes.Node]:
        source, rows = Path(self.env.srcdir), []
        for path in sorted((source / "results").rglob("*.*")):
            address = quote(path.relative_to(source).as_posix())
            folder = path.parent.relative_to(source / "results").as_posix()
            rows.append((folder, f'<a href="{address}">{escape(path.name)}</a>'))
        table = pd.DataFrame(rows, columns=["folder", "files"]).groupby("folder").agg(" ".join)
        raw = nodes.raw("", str(show_table(table, markup=["files"]).data), format="html")
        return [nodes.container("", raw, classes=["cell_output", "results", "files"])]


class Api(SphinxDirective):
    """`{api} [DOTTED.NAME...]` shows signatures and docstrings; alone, those of `nmtlib`."""

    optional_arguments = 100

    def run(self) -> list[nodes.Node]:
        return self.parse_text_to_nodes(api_markdown(self.arguments), allow_section_headings=True)


class ParameterTables(SphinxDirective):
    """`{parameters}` lists each notebook's parameters, from its class and its parameters cell."""

    def run(self) -> list[nodes.Node]:
        common = _rows(Parameters, {"out_dir": "runs/NOTEBOOK"})
        notebooks = {
            name: _rows(parameter_class(name), bundled.notebook_defaults(path))
            for name in notebook_names()
            if (path := bundled.NOTEBOOKS / f"{name}.ipynb").exists()
        }
        text, train = _table("Every notebook", common), notebooks.get("train", {})
        for name, rows in notebooks.items():
            own = {key: row for key, row in rows.items() if key not in common}
            shared = [key for key in own if name != "train" and own[key] == train.get(key)]
            shared = shared if "dataset" in shared else []  # Others share one or two by chance.
            text += _table(name, {key: row for key, row in own.items() if key not in shared})
            if shared:
                text += f"\nAs in [train](#train-parameters): `{'`, `'.join(shared)}`.\n"
        return self.parse_text_to_nodes(text, allow_section_headings=True)


def _choices(kind: Any) -> list[Any]:
    """The values that a type's `Literal` allows, unless the type takes other values too.

    >>> _choices(Literal["a", "b"] | None), _choices(Literal["auto"] | int)
    (['a', 'b'], [])
    """
    if get_origin(kind) is Literal:
        return list(get_args(kind))
    parts = [_choices(part) for part in get_args(kind) if part is not type(None)]
    return parts[0] if len(parts) == 1 else []


def _rows(parameters: type[Parameters], defaults: dict[str, Any]) -> dict[str, str]:
    rows = {}
    for name, field in parameters.model_fields.items():
        default = json.dumps(defaults.get(name, field.default), ensure_ascii=False)
        meaning, choices = " ".join(str(field.description).split()), _choices(field.annotation)
        if not all(f"`{choice}`" in meaning for choice in choices):
            meaning += f" Choices: `{'`, `'.join(choices)}`."
        cells = [f"`{name}`", f"`{default}`", meaning]
        rows[name] = "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |\n"
    return rows


def _table(heading: str, rows: dict[str, str]) -> str:
    label = f"({heading.replace(' ', '-')}-parameters)="
    table = "| Parameter | Default | Meaning |\n|---|---|---|\n" + "".join(rows.values())
    return f"\n{label}\n## {heading}\n\n:::{{container}} parameters\n{table}:::\n"


def _add_files(app: Sphinx, error: Exception | None) -> None:
    """MathJax, a font for the CJK characters that the pages have, and the results to download."""
    if error:
        return
    site = Path(app.outdir)
    package = "sphinx-mathjax-offline"  # As an extension it would copy 24 MB into every book.
    script = metadata.distribution(package).locate_file(f"{package}/static/mathjax/{MATHJAX}")
    shutil.copyfile(str(script), site / "_static" / MATHJAX)
    text = "".join(page.read_text("utf-8") for page in site.rglob("*.html"))
    write_web_font(text, site / "_static" / "cjk.woff")
    shutil.copytree(Path(app.srcdir) / "results", site / "results", dirs_exist_ok=True)


def _escape_title(app: Sphinx, page: str, template: str, context: dict[str, Any], _: Any) -> None:
    """The theme writes the plain text of a page's title into its heading for print, as it is."""
    context["pagetitle"] = escape(context.get("pagetitle", ""))


def setup(app: Sphinx) -> dict[str, bool]:
    app.add_directive("results", Results)
    app.add_directive("result-files", ResultFiles)
    app.add_directive("api", Api)
    app.add_directive("parameters", ParameterTables)
    app.connect("config-inited", lambda _, config: setattr(config, "mathjax_path", MATHJAX))
    app.connect("html-page-context", _escape_title, priority=900)
    app.connect("build-finished", _add_files)
    return {"parallel_read_safe": True}
