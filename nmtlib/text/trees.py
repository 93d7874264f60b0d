"""Parsed sentences: words that know their place in the original text, heads and constituents."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

Span = tuple[int, int]  # Half open, like a slice.

# Treebanks and parsers respell quotes, dashes and ellipses, so these count as the same.
_SAME = str.maketrans(
    dict.fromkeys('"“”„«»', "''")
    | dict.fromkeys("`‘’‚", "'")
    | dict.fromkeys("—–", "--")
    | dict.fromkeys("\u200b\u00ad\ufeff", "")
    | {"…": "..."}
)


@dataclass(frozen=True, slots=True)
class Tree:
    """A constituent over `words[start:end]`. A node without children is one word's tag."""

    label: str
    start: int
    end: int
    children: tuple["Tree", ...] = ()

    def walk(self) -> Iterator["Tree"]:
        """This node and all below it: parents first, left to right."""
        stack = [self]
        while stack:
            node = stack.pop()
            yield node
            stack.extend(reversed(node.children))

    def depth(self) -> int:
        """Edges from this node to its deepest word, the one from a tag to its word included."""
        level, depth = [self], 0
        while level:
            level, depth = [child for node in level for child in node.children], depth + 1
        return depth


@dataclass(frozen=True, slots=True)
class Sentence:
    """One sentence, as columns with an entry for each word. What its source lacks is None."""

    text: str
    words: list[str]
    spans: list[Span]  # Characters of `text`. The words of "zum" (zu dem) share one span.
    tags: list[str]  # Treebank-specific tags (Penn's for English), or "_".
    upos: list[str] | None = None  # Universal tags.
    heads: list[int] | None = None  # As in CoNLL-U: words count from 1, and the root's head is 0.
    relations: list[str] | None = None
    tree: Tree | None = None  # Its top node is always ROOT.
    origin: str = ""  # Where it was read, such as "dev.conllu, line 12".

    def cut(self, start: int, end: int) -> str:
        """`words[start:end]` as they stand in the text, with its own spelling and spacing."""
        return self.text[self.spans[start][0] : self.spans[end - 1][1]]

    def aligned_to(self, text: str) -> "Sentence":
        """The same analysis with offsets into `text`, such as the raw line of a stored tree."""
        tokens = list(dict.fromkeys(self.spans))
        moved = dict(zip(tokens, align([self.text[a:b] for a, b in tokens], text), strict=True))
        return replace(self, text=text, spans=[moved[span] for span in self.spans])


def skeleton(text: str) -> str:
    """What a text keeps however it is tokenised: no spaces, one spelling of quotes and dashes."""
    return re.sub(r"\s+", "", text.translate(_SAME))


def align(tokens: Sequence[str], text: str) -> list[Span]:
    """The characters of `text` that each token covers. The tokens must spell the whole text.

    >>> align(["It", "'s", '"', "new", '"'], "It’s  “new”")
    [(0, 2), (2, 4), (6, 7), (7, 10), (10, 11)]
    """
    spans: list[Span] = []
    end = 0
    for token in tokens:
        start = text.find(token, end, end + len(token) + 1)
        if start >= 0 and not text[end:start].strip():  # The usual case: spelt as in the text.
            end = start + len(token)
        elif token == "." and end and text[end - 1] == ".":
            start = end - 1  # Penn tokenisers repeat the stop of a final abbreviation.
        else:
            start, end = _respelt(token, text, end)
        spans.append((start, end))
    if skeleton(text[end:]):
        raise ValueError(f"the words stop before {text[end:].strip()[:30]!r}")
    return spans


def _respelt(token: str, text: str, start: int) -> Span:
    while start < len(text) and not skeleton(text[start]):
        start += 1
    wanted, found, end = skeleton(token), "", start
    while len(found) < len(wanted) and end < len(text):
        found, end = found + skeleton(text[end]), end + 1
    if found != wanted:
        raise ValueError(f"the word {token!r} does not match the text at {text[start:][:30]!r}")
    return start, end


def share_token(words: Sequence[str], token: Span, text: str) -> list[Span]:
    """Share a multi-word token among its words: a part each if they spell it, else the whole.

    >>> share_token(["do", "n't"], (2, 7), "I don't"), share_token(["zu", "dem"], (0, 3), "zum")
    ([(2, 4), (4, 7)], [(0, 3), (0, 3)])
    """
    start, end = token
    if len(words) == 1 or skeleton("".join(words)) != skeleton(text[start:end]):
        return [token] * len(words)
    return [(start + a, start + b) for a, b in align(words, text[start:end])]


def top_down(heads: Sequence[int]) -> list[int]:
    """Word indices (from 0), each after its head. Heads that do not form one tree are refused.

    >>> top_down([2, 0, 2, 3])
    [1, 0, 2, 3]
    """
    below: list[list[int]] = [[] for _ in range(len(heads) + 1)]
    for index, head in enumerate(heads):
        if not 0 <= head <= len(heads):
            raise ValueError(f"word {index + 1} has head {head}, but there are {len(heads)} words")
        below[head].append(index)
    if len(below[0]) != 1:
        raise ValueError(f"the sentence has {len(below[0])} roots (words with head 0), not one")
    order = list(below[0])
    for index in order:
        order.extend(below[index + 1])
    if len(order) < len(heads):
        lost = min(set(range(len(heads))) - set(order))
        raise ValueError(f"word {lost + 1} never reaches the root, because heads form a cycle")
    return order
