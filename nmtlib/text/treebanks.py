"""Treebank files: dependency trees in CoNLL-U, and constituency trees in Penn (PTB) brackets."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

from nmtlib.files import StrPath
from nmtlib.text.reading import iter_lines
from nmtlib.text.trees import Sentence, Span, Tree, align, share_token, top_down

SUFFIXES = (".conllu", ".conll", ".ptb", ".mrg", ".tree", ".trees", ".parse")

_ESCAPES = {"-LRB-": "(", "-RRB-": ")", "-LSB-": "[", "-RSB-": "]", "-LCB-": "{", "-RCB-": "}"}
_ESCAPES |= {"\\/": "/", "\\*": "*"}
_ESCAPE = re.compile("|".join(map(re.escape, _ESCAPES)), re.IGNORECASE)
_QUOTES = {"``": '"', "''": '"', "`": "'"}
_PTB_TOKEN = re.compile(r"[()]|[^() \t]+")  # A no-break space may stand inside a word.


def read_treebank(path: StrPath) -> list[Sentence]:
    """The sentences of a CoNLL-U or PTB file, or of a folder of files of one of these kinds.

    Empty nodes, traces, function tags and escapes are dropped. A PTB tree does not record spacing,
    so its `text` is its words joined by spaces; see `aligned_to`.
    """
    files = _files(path)
    bracketed = set()
    for file in files:
        lines = (line.strip() for line in iter_lines(file))
        if first := next((line for line in lines if line and not _is_comment(line)), None):
            bracketed.add(first.startswith("("))
    if len(bracketed) > 1:
        raise ValueError(f"{path} holds both CoNLL-U and PTB files; name a file or a subfolder")
    read = _ptb if any(bracketed) else _conllu
    if sentences := [sentence for file in files for sentence in read(file)]:
        return sentences
    raise ValueError(f"{path} holds no trees")


def _files(path: StrPath) -> list[Path]:
    path = Path(path).expanduser()
    if not path.is_dir():
        return [path]
    files = [
        file
        for file in sorted(path.rglob("*"))
        if file.name.lower().removesuffix(".gz").endswith(SUFFIXES)
        and not any(part.startswith(".") for part in file.relative_to(path).parts)
        and file.is_file()
    ]
    if not files:
        raise ValueError(f"{path} holds no file whose name ends in {', '.join(SUFFIXES)}")
    return files


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith(("#", "*x*"))  # The second marks Penn's copyright banner.


def _conllu(path: Path) -> Iterator[Sentence]:
    numbered = enumerate((line.strip() for line in iter_lines(path)), 1)
    for filled, group in groupby(numbered, key=lambda item: bool(item[1])):
        block = list(group)
        if filled and not all(_is_comment(line) for _, line in block):
            yield _conllu_sentence(path, block)


def _conllu_sentence(path: Path, block: list[tuple[int, str]]) -> Sentence:
    text = ""
    rows: list[list[str]] = []
    tokens: list[tuple[list[str], int, int]] = []  # A token's row, and its span of words.
    for number, line in block:
        if _is_comment(line):
            if match := re.match(r"#\s*text\s*=\s*(.*)", line):
                text = match[1]
            continue
        row, due = line.split("\t"), len(rows) + 1
        if problem := _row_problem(row, due):
            raise ValueError(f"{path}, line {number}: {problem}")
        if "." in row[0]:
            continue
        if not tokens or tokens[-1][2] < due:
            tokens.append((row, due - 1, int(row[0].rpartition("-")[2])))
        if "-" not in row[0]:
            rows.append(row)

    origin = f"{path}, line {block[0][0]}"
    words, heads = [row[1] for row in rows], [int(row[6]) for row in rows]
    try:
        top_down(heads)
        if tokens[-1][2] != len(rows):
            raise ValueError(f"the token {tokens[-1][0][0]} runs past the last word")
    except ValueError as error:
        raise ValueError(f"{origin}: {error}") from None
    text, places = _place_tokens([row for row, _, _ in tokens], text)
    spans = [
        span
        for (_, start, end), place in zip(tokens, places, strict=True)
        for span in share_token(words[start:end], place, text)
    ]
    upos, tags, relations = ([row[column] for row in rows] for column in (3, 4, 7))
    return Sentence(text, words, spans, tags, upos, heads, relations, origin=origin)


def _row_problem(row: list[str], due: int) -> str | None:
    if len(row) != 10:
        return f"a CoNLL-U line has 10 tab-separated columns, and this one has {len(row)}"
    if not row[1].strip():
        return "the word is empty"
    if row[0] == str(due):
        return None if row[6].isdecimal() else f"the head {row[6]!r} is not a word's number"
    first, _, last = row[0].partition("-")
    is_range = first == str(due) and last.isdecimal() and int(last) > due
    if is_range or re.fullmatch(r"\d+\.\d+", row[0]):
        return None
    hint = " (a blank line must end each sentence)" if first == "1" and due > 1 else ""
    return f"found the ID {row[0]!r} where word {due} is due{hint}"


def _place_tokens(tokens: list[list[str]], text: str) -> tuple[str, list[Span]]:
    """Offsets in the `# text` comment or, if the tokens do not spell it, in their own text."""
    forms = [row[1] for row in tokens]
    try:
        return text, align(forms, text)
    except ValueError:
        text = "".join(row[1] + ("" if "SpaceAfter=No" in row[9] else " ") for row in tokens)
        return text.rstrip(), align(forms, text)


@dataclass
class _Open:
    """A bracket that has not been closed yet."""

    line: int
    label: str = ""
    word: str = ""
    children: list[Tree] = field(default_factory=list)
    nested: bool = False  # Stays true when all its children were traces.


def _ptb(path: Path) -> Iterator[Sentence]:
    stack: list[_Open] = []
    words: list[str] = []
    for number, line in enumerate(iter_lines(path), 1):
        if not stack and _is_comment(line):
            continue
        for token in _PTB_TOKEN.findall(line.strip()):
            problem = ""
            if token == "(":
                if stack and stack[-1].word:
                    problem = f"a bracket opens after the word {stack[-1].word!r}"
                elif stack:
                    stack[-1].nested = True
                stack.append(_Open(number))
            elif not stack:
                problem = f"{token!r} stands outside any tree"
            elif token != ")":
                problem = _fill(stack[-1], token)
            elif not (stack[-1].word or stack[-1].nested):
                problem = f"the bracket ({stack[-1].label}) is empty; write brackets as -LRB- -RRB-"
            elif len(stack) > 1 and stack[-1].label in ("", "ROOT"):
                number, problem = stack[0].line, "this tree is not closed before the next begins"
            else:
                node = stack.pop()
                closed = _close(node, words)
                if stack:
                    stack[-1].children += closed
                elif closed:
                    yield _ptb_sentence(closed[0], words, f"{path}, line {node.line}")
                    words = []
                else:
                    problem = "the tree has no words"
            if problem:
                raise ValueError(f"{path}, line {number}: {problem}")
    if stack:
        raise ValueError(f"{path}, line {stack[0].line}: this tree is never closed")


def _fill(node: _Open, token: str) -> str:
    """Take `token` as the label or the word of an open bracket, or say why it is neither."""
    if node.nested or node.word:
        return f"the word {token!r} has no tag of its own"
    if node.label:
        node.word = token
    else:
        node.label = token
    return ""


def _close(node: _Open, words: list[str]) -> list[Tree]:
    """The finished constituent, or nothing if it covers only traces. Adds its word to `words`."""
    if node.word and node.label != "-NONE-":
        plain = _ESCAPE.sub(lambda match: _ESCAPES[match[0].upper()], node.word)
        words.append(_QUOTES.get(plain, plain))
        return [Tree(node.label, len(words) - 1, len(words))]
    if not node.children:
        return []
    label = re.sub(r"(?<=\w)[-=].*", "", node.label)  # NP-SBJ-1 and NP=2 are NP.
    return [Tree(label, node.children[0].start, node.children[-1].end, tuple(node.children))]


def _ptb_sentence(top: Tree, words: list[str], origin: str) -> Sentence:
    is_wrapper = top.children and top.label in ("", "ROOT", "TOP", "S1")
    tree = Tree("ROOT", 0, len(words), top.children if is_wrapper else (top,))
    tags = [node.label for node in tree.walk() if not node.children]
    text = " ".join(words)
    return Sentence(text, words, align(words, text), tags, tree=tree, origin=origin)
