"""The notebooks, studies and book sources that come with nmtlib."""

import ast
import shutil
from pathlib import Path
from typing import Any

from nmtlib.files import StrPath, atomic, read_json

# A wheel holds them in nmtlib/bundled; in a checkout they lie beside the package.
_PACKAGE = Path(__file__).parents[1]
_ROOT = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent
NOTEBOOKS = _ROOT / "notebooks"
STUDIES = NOTEBOOKS / "studies"
BOOK = _ROOT / "book"


def study_names() -> list[str]:
    return sorted(path.stem for path in STUDIES.glob("*.yaml"))


def notebook_defaults(path: Path) -> dict[str, Any]:
    """The values in a notebook's parameters cell."""
    cells = read_json(path)["cells"]
    tagged = [cell for cell in cells if "parameters" in cell["metadata"].get("tags", [])]
    if len(tagged) != 1:
        raise ValueError(f"{path} must have one cell tagged 'parameters', not {len(tagged)}")
    try:
        lines: list[Any] = ast.parse("".join(tagged[0]["source"])).body
        return {line.targets[0].id: ast.literal_eval(line.value) for line in lines}
    except (SyntaxError, ValueError, AttributeError):
        raise ValueError(f"{path}: the parameters cell may hold only `name = literal`") from None


def cell_sources(path: Path) -> list[str]:
    """What was typed into a notebook: no outputs, empty cells or parameters from papermill."""
    cells = read_json(path)["cells"]
    typed = [c for c in cells if "injected-parameters" not in c["metadata"].get("tags", [])]
    return [source for cell in typed if (source := "".join(cell["source"]).strip())]


def copy_notebooks(folder: StrPath) -> dict[Path, bool]:
    """Copy notebooks and studies to `folder/notebooks`. False marks a file left as it was found."""
    copied = {}
    for source in sorted([*NOTEBOOKS.glob("*.ipynb"), *STUDIES.glob("*.yaml")]):
        target = Path(folder).expanduser() / source.relative_to(_ROOT)
        copied[target] = not target.exists()
        if copied[target]:
            with atomic(target) as scratch:
                shutil.copyfile(source, scratch)
    return copied
