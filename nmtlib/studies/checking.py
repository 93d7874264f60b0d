"""Check a notebook's parameters, and identify its inputs, before any work."""

import pkgutil
import re
from collections.abc import Iterable, Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from nmtlib.files import checksum, fingerprint
from nmtlib.models.folder import is_fairseq, model_folder
from nmtlib.studies import parameters
from nmtlib.studies.parameters.base import Input, Parameters
from nmtlib.studies.syntax import map_text, unknown

UNWRITTEN = "not-written-yet"


def notebook_names() -> list[str]:
    modules = pkgutil.iter_modules(parameters.__path__)
    return [module.name for module in modules if module.name != "base" and not module.ispkg]


def parameter_class(notebook: str) -> type[Parameters]:
    """The last subclass of `Parameters` that `nmtlib.studies.parameters.NOTEBOOK` defines."""
    if notebook not in notebook_names():
        raise ValueError(unknown("notebook", notebook, notebook_names()))
    module = import_module(f"{parameters.__name__}.{notebook}")
    classes = [value for value in vars(module).values() if isinstance(value, type)]
    return [c for c in classes if issubclass(c, Parameters) and c.__module__ == module.__name__][-1]


def read_parameters(notebook: str, values: Mapping[str, Any]) -> tuple[Parameters, list[Input]]:
    """Convert `values` to their declared types. No input is opened or downloaded."""
    cls = parameter_class(notebook)
    inputs: list[Input] = []
    try:
        params = cls.model_validate(dict(values), context={"inputs": inputs})
    except ValidationError as error:
        raise ValueError("\n".join(_explain(cls, item) for item in error.errors())) from None
    return params, inputs


def check_parameters(
    notebook: str, values: Mapping[str, Any], awaited: Iterable[Path] = ()
) -> tuple[Parameters, list[Input]]:
    """Convert `values` to their declared types, and see that the inputs are there and fit.

    Inputs within the `awaited` folders, which earlier stages have yet to fill, are let through.
    """
    params, inputs = read_parameters(notebook, values)
    folders = [re.escape(str(folder)) + r"(?![\w.-])" for folder in awaited]
    later = [item for item in inputs if any(re.search(folder, item.value) for folder in folders)]
    inputs += [Input(role, "file", str(file)) for role, file in params.implied_files().items()]
    for item in inputs:
        try:
            if item not in later:
                _look_for(item, params)
        except (ValueError, OSError, ImportError) as error:
            raise ValueError(f"{item.parameter}: {error}") from None
    if later:
        _check_without(notebook, values, "|".join(folders))
    else:
        params.check()
    return params, inputs


def _check_without(notebook: str, values: Mapping[str, Any], folders: str) -> None:
    """Check as far as possible without the `folders` (a pattern), which may hold older outputs."""
    absent = map_text(dict(values), lambda text: re.sub(folders, rf"\g<0>/{UNWRITTEN}", text))
    try:
        read_parameters(notebook, absent)[0].check()
    except (ValueError, OSError) as error:
        if UNWRITTEN not in str(error):
            raise


def _explain(cls: type[Parameters], error: Any) -> str:
    name = str(error["loc"][0]) if error["loc"] else ""
    if error["type"] == "extra_forbidden":
        return unknown("parameter", name, cls.model_fields)
    if error["type"] == "missing":
        return f"{name}: it has no value"
    if error["type"] == "value_error":
        return f"{name}: {error['ctx']['error']}".removeprefix(": ")
    message = f"{name}: {error['msg']}, not {error['input']!r}"
    if error["type"] in ("string_type", "path_type") and isinstance(error["input"], int | float):
        message += " (to keep it as text, quote it in YAML, or use papermill's -r in place of -p)"
    return message


def _languages(params: Any) -> tuple[str, str]:
    return params.src_lang, params.tgt_lang


def _local_path(item: Input) -> Path:
    if item.kind == "file":
        from nmtlib.data.datasets import locate

        return locate(item.value)
    if is_fairseq(item.value):
        return model_folder(item.value)
    return Path(item.value.removeprefix("hf:")).expanduser()


def _look_for(item: Input, params: Parameters) -> None:
    if item.kind == "system":
        from nmtlib.translators.loading import check_spec

        check_spec(item.value, *_languages(params))
        return
    path = _local_path(item)
    name = item.value.removeprefix("hf:")
    may_be_on_hub = name.count("/") <= 1 and not name.startswith((".", "/", "~"))
    if not path.exists() and not (item.kind == "model" and may_be_on_hub):
        raise ValueError(f"{item.value} does not exist")
    if item.kind == "run" and not (path / "manifest.json").is_file():
        raise ValueError(
            f"{item.value} is not the folder of a finished run: it has no manifest.json"
        )


def identify(inputs: Iterable[Input], params: Parameters) -> list[dict[str, Any]]:
    """For each input, what changes when its content does: a checksum where there are files."""
    return [
        {"parameter": item.parameter, "value": item.value, "checksum": _identity(item, params)}
        for item in inputs
    ]


def _identity(item: Input, params: Parameters) -> Any:
    if item.kind == "system":
        from nmtlib.translators.loading import identity

        return identity(item.value, *_languages(params))
    path = _local_path(item)
    if is_fairseq(item.value):
        return path.name  # It is made of the checksums of the checkpoint and its files.
    if item.kind == "run":
        tables = sorted([*path.glob("*.csv"), *path.glob("m*.json")])
        return fingerprint({table.name: checksum(table) for table in tables})
    return checksum(path) if path.exists() else item.value
