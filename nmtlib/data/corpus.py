"""Sentence pairs from two aligned files or one TSV."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, compress, islice, product
from pathlib import Path
from typing import NamedTuple

import langcodes
from babel import Locale, localedata

from nmtlib.files import StrPath
from nmtlib.text.languages import base_language
from nmtlib.text.reading import iter_lines

_QUOTED = re.compile(r'"(?:[^"]|"")*"')
_SOURCE = re.compile(r"(source|src)(.text)?", re.IGNORECASE)
_TARGET = re.compile(r"(target|tgt|trg|reference|ref|translation)(.text)?", re.IGNORECASE)
ROWS_INSPECTED = 50
BLOCK = 2_000  # Pairs whose words fit in the processor's cache.


class Pair(NamedTuple):
    line: int
    source: str
    target: str


class Block(NamedTuple):
    """Pairs as columns, which is several times quicker than one `Pair` after another."""

    lines: Sequence[int]
    sources: Sequence[str]
    targets: Sequence[str]

    def select(self, keep: Sequence[bool]) -> "Block":
        if all(keep):
            return self
        sources, targets = (list(compress(side, keep)) for side in self[1:])
        return Block(list(compress(self.lines, keep)), sources, targets)

    def filled(self) -> "Block":
        """The pairs with text on both sides."""
        if all(map(str.strip, self.sources)) and all(map(str.strip, self.targets)):
            return self
        return self.select([bool(a.strip() and b.strip()) for _, a, b in zip(*self, strict=True)])


def _aligned(source: StrPath, target: StrPath) -> Iterator[Block]:
    files, done, size = (iter_column(source), iter_column(target)), 0, BLOCK
    while size == BLOCK:
        sides = [list(islice(file, BLOCK)) for file in files]
        if size := min(map(len, sides)):
            yield Block(range(done + 1, done + size + 1), sides[0][:size], sides[1][:size])
        done += size
    counts = [  # Surplus empty lines at the end shift nothing.
        done + max((n for n, line in enumerate(rest, 1) if line.strip()), default=0)
        for rest in map(chain, (side[size:] for side in sides), files)
    ]
    if counts[0] != counts[1]:
        raise ValueError(
            f"{source} has {counts[0]:,} lines, but {target} has {counts[1]:,}; "
            "line N of one must translate line N of the other"
        )


def _languages_named(cells: list[str], ours: list[str]) -> list[str | None]:
    """The language that each cell names: by its code, in English, or in one of `ours`."""
    known = {langcodes.get(lang).to_alpha3(): lang for lang in ours}
    for locale in filter(localedata.exists, [*ours, "en"]):
        names = Locale(locale).languages.items()
        known |= {name.casefold(): code.partition("_")[0] for code, name in names}
    tags = [re.fullmatch(r"([a-z]{2})([-_]\w+)*", cell.casefold()) for cell in cells]
    return [
        base_language(tag[1])
        if tag and langcodes.tag_is_valid(tag[0])
        else known.get(re.sub(r" *\(.*\)$|_\w+$", "", cell.casefold()))
        for cell, tag in zip(cells, tags, strict=True)
    ]


def _header_columns(
    cells: list[str], languages: tuple[str, str] | None, path: StrPath
) -> tuple[int, ...] | None:
    """The source's and the target's column, if `cells` name them by role or by language."""
    ours = [base_language(lang) for lang in languages or ()]
    named = _languages_named(cells, ours) if ours else []
    sides = [
        [
            i
            for i, cell in enumerate(cells)
            if role.fullmatch(cell) or (ours and named[i] == ours[n])
        ]
        for n, role in enumerate((_SOURCE, _TARGET))
    ]
    found = [columns for columns in product(*sides) if columns[0] != columns[1]]
    if len(found) == 1 or (found and len(cells) == 2):
        return found[0]
    if len(named) == 2 and all(named) and named[0] != named[1] and set(named) & set(ours):
        raise ValueError(
            f"{path} has the columns '{cells[0]}' and '{cells[1]}', but the languages are "
            f"{ours[0]} and {ours[1]}; set src_lang and tgt_lang, or use the header "
            "source<TAB>target"
        )
    return None


def _is_quoted_by_program(lines: list[str]) -> bool:
    """Whether quotes around a cell are not speech: all cells have them or, as Excel saves a file,
    just those that hold a comma or a quote."""
    rows = [[cell.strip() for cell in line.split("\t")] for line in lines if "\t" in line]
    quoted = {cell: bool(_QUOTED.fullmatch(cell)) for row in rows for cell in row if cell}
    by_need = all(
        is_quoted == bool(re.search('[,"]', cell[1:-1] if is_quoted else cell))
        for cell, is_quoted in quoted.items()
    )
    return all(quoted.values()) or (by_need and sum(any(map(quoted.get, row)) for row in rows) > 1)


def _cells(line: str, unquote: bool, width: int = 2) -> list[str]:
    """A row's cells, less the empty last columns and the quoting that spreadsheets add."""
    cells = [cell.strip() for cell in line.split("\t")]
    while len(cells) > width and not cells[-1]:
        cells.pop()
    return [_unquoted(cell) if unquote or '""' in cell else cell for cell in cells]


def _unquoted(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if _QUOTED.fullmatch(cell) else cell


def iter_column(path: StrPath) -> Iterator[str]:
    """A file's lines, less the quotes that Excel adds when it saves one column as text. If each of
    the first lines is in quotes, they are taken for speech."""
    rest = iter_lines(path)
    first = list(islice(rest, BLOCK))
    is_speech = all(_QUOTED.fullmatch(line.strip()) for line in first if line.strip())
    if is_speech or not _is_quoted_by_program([f"{line}\t" for line in first]):
        return chain(first, rest)
    return (_unquoted(line.strip()) for line in chain(first, rest))


def read_column(path: StrPath) -> list[str]:
    """`iter_column` of a lone file, where nothing else would show that it is a spreadsheet."""
    if Path(path).suffix.lower() in (".csv", ".xlsx", ".xls", ".ods"):
        raise ValueError(
            f"{path} is a spreadsheet; save it as UTF-8 text with one sentence a line, or as "
            "tab-separated text with the references in a second column"
        )
    return list(iter_column(path))


def has_columns(lines: Iterable[str]) -> bool:
    """Whether most lines with text have a tab within it."""
    tabbed = ["\t" in text for text in map(str.strip, lines) if text]
    return 2 * sum(tabbed) > len(tabbed)


def _tabbed(path: StrPath, languages: tuple[str, str] | None) -> Iterator[Pair]:
    lines = iter_lines(path)
    first = list(islice(lines, ROWS_INSPECTED))
    unquote = _is_quoted_by_program(first)

    skipped, width, source, target = 0, 2, 0, 1
    for number, cells in enumerate((_cells(line, unquote) for line in first), 1):
        if sum(map(bool, cells)) > 1:  # The first full row may be a header, under a title.
            if columns := _header_columns(cells, languages, path):
                skipped, width, (source, target) = number, len(cells), columns
            break

    for number, line in islice(enumerate(chain(first, lines), 1), skipped, None):
        cells = _cells(line, unquote, width) if line.strip() else [""] * width
        if len(cells) != width:
            raise ValueError(
                f"{path}, line {number}, has {len(cells)} tab-separated column(s), not {width}. "
                "Give source<TAB>target rows (further columns need a header that names one source "
                "and one target), or two files with one sentence a line"
            )
        yield Pair(number, cells[source], cells[target])


def iter_blocks(
    source: StrPath, target: StrPath | None = None, languages: tuple[str, str] | None = None
) -> Iterator[Block]:
    """The pairs of `iter_pairs`, some thousands at a time."""
    if target is not None:
        yield from _aligned(source, target)
        return
    pairs = _tabbed(source, languages)
    while rows := list(islice(pairs, BLOCK)):
        yield Block(*zip(*rows, strict=True))


def iter_pairs(
    source: StrPath, target: StrPath | None = None, languages: tuple[str, str] | None = None
) -> Iterator[Pair]:
    """Stream the pairs, empty ones included. Without `target`, `source` is a TSV file, whose
    header row, if it names the roles or the two `languages`, says which column is which."""
    for block in iter_blocks(source, target, languages):
        yield from map(Pair, *block)


def read_pairs(
    source: StrPath, target: StrPath | None = None, languages: tuple[str, str] | None = None
) -> tuple[list[str], list[str]]:
    """The sources and the targets of `iter_pairs`, without empty pairs at the end."""
    pairs = list(iter_pairs(source, target, languages))
    while pairs and not (pairs[-1].source + pairs[-1].target).strip():
        pairs.pop()
    return [pair.source for pair in pairs], [pair.target for pair in pairs]


def read_sources(path: StrPath, languages: tuple[str, str] | None = None) -> list[str]:
    """The sentence on each line of a file, which may be a TSV of pairs; "" where there is none."""
    lines = read_column(path)
    if not has_columns(lines):
        return lines
    found = {pair.line: pair.source for pair in iter_pairs(path, None, languages)}
    return [found.get(number, "") for number in range(1, len(lines) + 1)]
