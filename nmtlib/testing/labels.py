"""The file in which a reviewer judges translations. What was typed there is never changed."""

import re
import unicodedata
from collections import UserString
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
from filelock import FileLock

from nmtlib.files import StrPath, fingerprint
from nmtlib.tables import read_table, write_table
from nmtlib.text.reading import composed

FORMAT = "1"
TYPES = {
    "under": "under-translation",
    "over": "over-translation",
    "mistranslation": "word or phrase mistranslation",
    "modification": "incorrect modification",
    "logic": "unclear logic",
}
TYPED = ["verdict", *TYPES, "correction", "reviewer"]  # The reviewer's columns.
COLUMNS = ["issue", "source", "translation", *TYPED, "compared_with", "id", "format"]
SIDES = ("phrase", "container")

_VERDICTS = dict.fromkeys(("right", "correct", "ok"), "right")
_VERDICTS |= dict.fromkeys(("wrong", "incorrect", "error"), "wrong") | {"": ""}
_TICKS = dict.fromkeys(("x", "yes", "y", "true", "1", "1.0", "✓"), True)
_TICKS |= dict.fromkeys(("", "no", "n", "false", "0", "0.0"), False)
_VALUE = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d+)?|true|false", re.IGNORECASE)


def translation_id(source: str, translation: str) -> str:
    """Names a translation of a text, so that its label outlasts what a spreadsheet does to both."""
    texts = [" ".join(unicodedata.normalize("NFC", text).split()) for text in (source, translation)]
    return f"t{fingerprint(texts)}"


def with_ids(pairs: pd.DataFrame) -> pd.DataFrame:
    """Add `phrase_id` and `container_id`."""
    ids = {f"{s}_id": list(map(translation_id, pairs[s], pairs[f"{s}_translation"])) for s in SIDES}
    return pairs.assign(**ids)


def translations_of(issues: pd.DataFrame) -> pd.DataFrame:
    """Each distinct translation once, beside the first issue that shows it."""
    rows = [
        (str(issue["issue"]), issue[own], issue[f"{own}_translation"])
        + (issue[f"{other}_translation"], issue[f"{own}_id"])
        for issue in with_ids(issues).to_dict("records")
        for own, other in (SIDES, SIDES[::-1])
    ]
    columns = ["issue", "source", "translation", "compared_with", "id"]
    return pd.DataFrame(rows, columns=columns, dtype=object).drop_duplicates("id")


def _cells(path: StrPath) -> pd.DataFrame:
    """The file as text, with all of our columns and any that the reviewer added."""
    names = list(read_table(path, ["verdict"], COLUMNS).columns)
    cells = read_table(path, ["verdict"], names).astype(object)
    if "id" not in cells and not {"source", "translation"} <= set(names):
        raise ValueError(f"{path} needs the column id, or source and translation")
    cells = cells.reindex(columns=list(dict.fromkeys([*names, *COLUMNS])), fill_value="")
    if other := {version.strip().removesuffix(".0") for version in cells["format"]} - {"", FORMAT}:
        raise ValueError(f"{path} has format {min(other)}; this nmtlib reads {FORMAT}")
    rows = zip(cells["id"], cells["source"], cells["translation"], strict=True)
    return cells.assign(id=[name.strip().lower() or translation_id(*t) for name, *t in rows])


def read_labels(path: StrPath) -> pd.DataFrame:
    """The judged rows: `verdict` is right or wrong, and each error type is a boolean.

    An error type or a correction without a verdict means wrong.
    """
    labels = []
    for row in _cells(path).to_dict("records"):
        where = f"{path}, row of {row['source'][:50] or row['id']!r}"
        verdict = _VERDICTS.get(row["verdict"].strip().lower())
        if verdict is None:
            raise ValueError(f"{where}: verdict is {row['verdict']!r}; write right or wrong")
        ticks = {name: _TICKS.get(row[name].strip().lower()) for name in TYPES}
        for name in (name for name, tick in ticks.items() if tick is None):
            raise ValueError(f"{where}: {name} is {row[name]!r}; write x or leave it empty")
        if verdict == "right" and any(ticks.values()):
            raise ValueError(f"{where}: it is marked right but has an error type")
        texts = {name: row[name].strip() for name in ("correction", "reviewer")}
        if verdict or texts["correction"] or any(ticks.values()):
            labels.append(row | ticks | texts | {"verdict": verdict or "wrong"})
    table = pd.DataFrame(labels, columns=["id", "source", "translation", *TYPED], dtype=object)
    for name in ("source", "translation", "correction"):
        table.loc[:, name] = composed(list(table[name]))
    return table.astype(dict.fromkeys(TYPES, bool))


@contextmanager
def _locked(path: Path) -> Iterator[pd.DataFrame]:
    """The cells as they are on disk now, while no other writer of ours can change them."""
    with FileLock(path.with_name(f".{path.name}.lock")):
        yield _cells(path) if path.exists() else pd.DataFrame(columns=COLUMNS, dtype=object)


def _write(cells: pd.DataFrame, path: StrPath) -> None:
    """Outside the columns of sentences, a number goes back as it came: without a text's guard."""
    cells = cells.reset_index(drop=True)
    others = cells.columns.difference(["source", "translation", "correction", "compared_with"])
    bare = cells[others].map(lambda cell: UserString(cell) if _VALUE.fullmatch(cell) else cell)
    write_table(cells.drop(columns=others).join(bare)[cells.columns], path)


def offer_for_review(issues: pd.DataFrame, path: StrPath) -> None:
    """Give each translation of `issues` a row. Rows in which anything was typed stay for good."""
    wanted = translations_of(issues).assign(format=FORMAT)
    path = Path(path).expanduser()
    with _locked(path) as old:
        typed = old[[name for name in old if name not in wanted]]
        retyped = old["id"] != list(map(translation_id, old["source"], old["translation"]))
        kept = old[(typed != "").any(axis=1) | retyped | old["id"].isin(wanted["id"])]
        new = pd.concat([kept, wanted[~wanted["id"].isin(kept["id"])]]).fillna("")
        new["issue"] = new["id"].map(wanted.set_index("id")["issue"]).fillna("")
        new = new.sort_values("issue", key=pd.to_numeric, kind="stable")
        if new.to_numpy().tolist() != old.to_numpy().tolist() or not path.exists():
            _write(new, path)


def set_label(path: StrPath, row: Mapping[str, str], changes: Mapping[str, str]) -> None:
    """Change only the named cells of the translation `row["id"]`, adding `row` if it is new."""
    with _locked(Path(path).expanduser()) as cells:
        if not (cells["id"] == row["id"]).any():
            cells = pd.concat([cells, pd.DataFrame([{**row, "format": FORMAT}])]).fillna("")
        for name, value in changes.items():
            cells.loc[cells["id"] == row["id"], name] = value
        _write(cells, path)
