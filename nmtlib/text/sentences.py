"""Splitting a line into sentences, and joining their translations."""

import re

from nmtlib.text.languages import base_language
from nmtlib.text.words import abbreviations

_CLOSERS = "\"'”’»«“)\\]」』）"
_END = re.compile(rf"[.!?…؟।][{_CLOSERS}]{{0,3}}\s+|[。！？][。！？”’」』）]*\s*")
_NEXT_LETTER = re.compile(r"[\"'“„‘«»(\[¿¡]{0,3}(\w)")
_LAST_WORD = re.compile(r"[\w.]*$")
_UNSPACED = {"zh", "ja", "yue"}
_ORDINAL = re.compile(r"\d{1,3}|[IVX]+")  # With a stop, in the languages below: "2. Dünya Savaşı".
_ORDINALS_HAVE_STOPS = {"bs", "cs", "da", "de", "et", "eu", "fi", "fo", "hr", "hu"}
_ORDINALS_HAVE_STOPS |= {"is", "lv", "nb", "nn", "no", "pl", "sk", "sl", "sr", "tr"}


def split_sentences(text: str, lang: str) -> list[str]:
    """The sentences of a line. In doubt, as after an abbreviation or an ordinal, it stays whole.

    >>> split_sentences('Dr. J. Ross left the U.S. Navy. "Why?" she asked. Nobody knew.', "en")
    ['Dr. J. Ross left the U.S. Navy.', '"Why?" she asked.', 'Nobody knew.']
    """
    cuts = [end.end() for end in _END.finditer(text) if _ends_sentence(text, end, lang)]
    pieces = [text[start:stop] for start, stop in zip([0, *cuts], [*cuts, None], strict=True)]
    return [piece.strip() for piece in pieces if piece.strip()]


def join_sentences(sentences: list[str], lang: str) -> str:
    """One line again, with spaces between the sentences if the language uses them."""
    if len(sentences) == 1:
        return sentences[0]
    return ("" if base_language(lang) in _UNSPACED else " ").join(filter(None, sentences))


def _ends_sentence(text: str, end: re.Match[str], lang: str) -> bool:
    mark = end[0][0]
    if mark in "。！？":
        return True
    letter = _NEXT_LETTER.match(text, end.end())
    if letter is None or letter[1].islower() or letter[1].isdigit():
        return False
    if mark != ".":
        return True
    (word, *_) = _LAST_WORD.findall(text[max(0, end.start() - 30) : end.start()])
    is_initial = len(word) == 1 and word.isupper()
    is_ordinal = _ORDINAL.fullmatch(word) and base_language(lang) in _ORDINALS_HAVE_STOPS
    return not (is_initial or is_ordinal or "." in word or word in abbreviations(lang))
