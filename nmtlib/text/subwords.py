"""Raw text to token ids and back: SentencePiece, or words followed by BPE merges."""

import io
import re
import unicodedata
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import redirect_stderr
from functools import cache, cached_property
from pathlib import Path
from typing import Literal

import sentencepiece

from nmtlib.files import StrPath
from nmtlib.text.languages import base_language
from nmtlib.text.reading import read_symbols, write_lines

BOS, PAD, EOS, UNK = range(4)  # fairseq's order.
SPECIALS = ["<s>", "<pad>", "</s>", "<unk>"]
SIDES = ("source", "target")
DICTIONARY = ".dictionary"  # Marks saved subwords that came with a fairseq dictionary.
Scheme = Literal["sentencepiece", "moses", "tokenized"]

_JOINS_PREVIOUS = re.compile(r"[.,!?;:%)\]}”’…]+|n['’]t|['’](s|m|d|re|ve|ll)", re.IGNORECASE)
_JOINS_NEXT = {"(", "[", "{", "“", "‘", "$"}
_CHINESE = re.compile(r"[\u3000-\u9fff\uff00-\uffef]")


def spaces_before(words: Sequence[str]) -> list[bool]:
    """Whether each word has a space, or the start of the line, before it in running text."""
    return [
        not previous
        or not (
            previous in _JOINS_NEXT
            or _JOINS_PREVIOUS.fullmatch(word)
            or _CHINESE.search(previous[-1] + word[:1])
        )
        for previous, word in zip(["", *words], words, strict=False)
    ]


def join_words(words: Sequence[str]) -> str:
    """Words as running text, which is what models of raw text were trained on.

    >>> join_words(["We", "do", "n't", "(", "yet", ")", "."]), join_words(["我们", "走", "。"])
    ("We don't (yet).", '我们走。')
    """
    return "".join(
        " " * gap + word for word, gap in zip(words, spaces_before(words), strict=True)
    ).strip()


class Subwords(ABC):
    """One language's side of a model. Ids come without EOS; `pieces[id]` spells one."""

    scheme: Scheme
    pieces: list[str]

    @cached_property
    def _is_decomposed(self) -> bool:
        text = " ".join(self.pieces)
        return unicodedata.is_normalized("NFD", text) and not unicodedata.is_normalized("NFC", text)

    def _as_learned(self, texts: Sequence[str]) -> Sequence[str]:
        """Files are read with their accents composed, but a model may know them only apart."""
        return [unicodedata.normalize("NFD", t) for t in texts] if self._is_decomposed else texts

    @abstractmethod
    def encode(self, lines: Sequence[str]) -> list[list[int]]: ...

    @abstractmethod
    def encode_words(self, words: Sequence[str]) -> list[list[int]]:
        """The ids of each word of a sentence that is already cut into words."""

    @abstractmethod
    def decode(self, ids: Sequence[int]) -> str: ...

    @abstractmethod
    def save(self, stem: Path) -> None: ...


class SentencePiece(Subwords):
    """BPE on raw text. Only runs of white space are normalised, and no character is unknown."""

    scheme = "sentencepiece"

    def __init__(self, model: bytes) -> None:
        self.processor = sentencepiece.SentencePieceProcessor(model_proto=model)
        self.pieces = self.processor.id_to_piece(list(range(len(self.processor))))

    @classmethod
    def learn(cls, lines: Iterable[str], size: int, languages: Sequence[str]) -> "SentencePiece":
        """At most `size` pieces; a small corpus may give fewer."""
        many_characters = {"zh", "ja", "ko"} & set(map(base_language, languages))
        model = io.BytesIO()
        try:
            sentencepiece.SentencePieceTrainer.train(
                sentence_iterator=(" ".join(line.split()) for line in lines),
                model_writer=model,
                model_type="bpe",
                vocab_size=size,
                hard_vocab_limit=False,
                character_coverage=0.9995 if many_characters else 1.0,
                byte_fallback=True,
                normalization_rule_name="identity",
                bos_id=BOS,
                pad_id=PAD,
                eos_id=EOS,
                unk_id=UNK,
                minloglevel=2,
            )
        except RuntimeError as error:
            raise ValueError(f"No subwords with vocab_size={size} for this text: {error}") from None
        return cls(model.getvalue())

    def encode(self, lines: Sequence[str]) -> list[list[int]]:
        return self.processor.encode([" ".join(line.split()) for line in self._as_learned(lines)])

    def encode_words(self, words: Sequence[str]) -> list[list[int]]:
        # A word with no space before it is encoded behind a character that merges with nothing.
        encode = self.processor.encode
        skip = len(encode("\x01"))
        return [
            (encode(word) if spaced else encode(f"\x01{word}")[skip:]) or [UNK]
            for word, spaced in zip(self._as_learned(words), spaces_before(words), strict=True)
        ]

    def decode(self, ids: Sequence[int]) -> str:
        return " ".join(self.processor.decode(list(ids)).split())

    def save(self, stem: Path) -> None:
        stem.with_suffix(".spm").write_bytes(self.processor.serialized_model_proto())


@cache
def word_rules(
    scheme: Scheme, lang: str, split_dashes: bool = True
) -> tuple[Callable[[str], list[str]], Callable[[list[str]], str]]:
    """How a line is cut into words before BPE, and how words are joined again."""
    lang = base_language(lang)
    if scheme == "tokenized":
        return str.split, " ".join
    if lang == "zh":
        from nmtlib.text.words import split_words

        return lambda line: split_words(line, lang), join_words
    from sacremoses import MosesDetokenizer, MosesTokenizer

    cutter, joiner = MosesTokenizer(lang), MosesDetokenizer(lang)
    return (
        lambda line: cutter.tokenize(line, aggressive_dash_splits=split_dashes, escape=False),
        lambda words: joiner.detokenize(words, unescape=False),
    )


def learn_merges(words: Counter[str], merges: int) -> list[str]:
    """The lines of a subword-nmt codes file for these word counts."""
    from subword_nmt.learn_bpe import learn_bpe

    codes = io.StringIO()
    if any(len(word) > 1 for word in words):
        with redirect_stderr(io.StringIO()):  # Its progress bar cannot be turned off.
            learn_bpe((f"{word} {n}" for word, n in words.items()), codes, merges, is_dict=True)
    lines = codes.getvalue().rstrip("\n").split("\n")
    if len(lines) < 2:
        raise ValueError("no BPE merge can be learned: no two letters stand together twice")
    return lines


def read_merges(path: StrPath) -> list[str]:
    """A codes file of subword-nmt or fastBPE, as the lines of the former."""
    # A no-break space can be a unit.
    rows = [(n, line.strip(" \t").split(" ")) for n, line in enumerate(read_symbols(path), 1)]
    rows = [(number, row) for number, row in rows if row != [""] and row[0] != "#version:"]
    for number, row in rows:
        if len(row) != 2 and not (len(row) == 3 and row[2].isdigit()):
            raise ValueError(f"{path}, line {number}, is not a BPE merge: two units and a space")
    if not rows:
        raise ValueError(f"{path} holds no BPE merges")
    # The first version of the format has the end-of-word mark as a unit of its own.
    version = "0.1" if any(row[1] == "</w>" for _, row in rows) else "0.2"
    return [f"#version: {version}", *(" ".join(row[:2]) for _, row in rows)]


class WordBPE(Subwords):
    """Moses words (jieba's for Chinese) or given tokens, then subword-nmt's merges."""

    def __init__(self, codes: list[str], pieces: list[str], scheme: Scheme, lang: str) -> None:
        self.codes, self.pieces, self.scheme = codes, pieces, scheme
        self.ids = {piece: i for i, piece in enumerate(pieces) if i > UNK}
        # Knowing the vocabulary, it undoes any merge whose result was never trained on.
        self.bpe = self._merger(codes, set(self.ids))
        self.cut, self.join = word_rules(scheme, lang)

    @staticmethod
    def _merger(codes: list[str], known: set[str] | None = None) -> Callable[..., list[str]]:
        from subword_nmt.apply_bpe import BPE

        return BPE(io.StringIO("\n".join(codes)), vocab=known).segment_tokens

    @classmethod
    def vocabulary(cls, codes: list[str], words: Counter[str]) -> list[str]:
        """The special symbols, then the pieces that `codes` make of these words, by frequency."""
        merge, counts = cls._merger(codes), Counter[str]()
        for word, count in words.items():
            for piece in merge([word]):
                counts[piece] += count
        return SPECIALS + sorted(counts, key=lambda piece: (-counts[piece], piece))

    def _ids(self, words: Sequence[str]) -> list[int]:
        return [self.ids.get(piece, UNK) for piece in self.bpe(words)]

    def encode(self, lines: Sequence[str]) -> list[list[int]]:
        return [self._ids(self.cut(line)) for line in self._as_learned(lines)]

    def encode_words(self, words: Sequence[str]) -> list[list[int]]:
        return [self._ids(word.split()) or [UNK] for word in self._as_learned(words)]

    def words(self, ids: Sequence[int]) -> list[str]:
        spelled = "".join(f"{self.pieces[i]} " for i in ids if i != EOS)
        return spelled.replace("@@ ", "").split()

    def decode(self, ids: Sequence[int]) -> str:
        return self.join(self.words(ids))

    def save(self, stem: Path) -> None:
        write_lines(stem.with_suffix(".codes"), self.codes)
        write_lines(stem.with_suffix(".vocab"), self.pieces)


def load_subwords(stem: Path, scheme: Scheme, lang: str) -> Subwords:
    """What `Subwords.save(stem)` wrote."""
    if stem.with_suffix(DICTIONARY).is_file():
        from nmtlib.text.dictionaries import load_numbered

        return load_numbered(stem, scheme, lang)
    if scheme == "sentencepiece":
        return SentencePiece(stem.with_suffix(".spm").read_bytes())
    codes, pieces = (read_symbols(stem.with_suffix(suffix)) for suffix in (".codes", ".vocab"))
    return WordBPE(codes, pieces, scheme, lang)


def save_sides(folder: Path, subwords: Iterable[Subwords]) -> None:
    for side, each in zip(SIDES, subwords, strict=True):
        each.save(folder / side)


def load_sides(folder: Path, scheme: Scheme, src_lang: str, tgt_lang: str) -> list[Subwords]:
    """The source's and the target's subwords, from a model's or a corpus's folder."""
    sides = zip(SIDES, (src_lang, tgt_lang), strict=True)
    return [load_subwords(folder / side, scheme, lang) for side, lang in sides]
