"""Finding the dictionaries and subword files that go with a checkpoint or a data-bin."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal
from urllib.parse import unquote

import sentencepiece
from typing_extensions import Self

from nmtlib.files import checksum
from nmtlib.options import Options
from nmtlib.progress import log
from nmtlib.text.dictionaries import DictionaryBPE, DictionarySentencePiece, Habits, read_dictionary
from nmtlib.text.languages import base_language
from nmtlib.text.subwords import SPECIALS, Subwords, read_merges

NAMES = {
    "spm": re.compile(r".*\.(model|spm)", re.IGNORECASE),
    "codes": re.compile(r"(.*[._-])?(bpe)?codes?([._-].*)?|bpe\.\d+", re.IGNORECASE),
}
KINDS = {"spm": "SentencePiece model", "codes": "file of BPE codes"}
LARGEST = 50_000_000  # Bytes of a subword file; a larger one is something else.
FITTING = 0.95  # Of a dictionary's common pieces, which its subword file must be able to make.
NO_LANGUAGE = {"src", "tgt", "trg", "source", "target", "input", "output"}


class TextOptions(Options, allow_inf_nan=False):
    """What may follow a `?`, to say how text was prepared. Files are one, or `SOURCE,TARGET`."""

    src_lang: str | None = None
    tgt_lang: str | None = None
    spm: str | None = None
    codes: str | None = None
    subwords: Literal["moses", "tokenized"] | None = None
    escape: bool | None = None
    split_dashes: bool | None = None
    lowercase: bool | None = None

    @classmethod
    def split(cls, text: str) -> tuple[Path, Self]:
        """`PATH?NAME=VALUE&...` as its path and its options."""
        path, _, query = text.partition("?")
        items = [item.partition("=") for item in query.split("&") if item]
        given = {name: unquote(value) for name, _, value in items}
        return Path(path.strip()).expanduser(), cls.read(given)


def file_names(src_lang: str, tgt_lang: str) -> tuple[str, str]:
    """The languages as they can stand in fairseq's file names, where a dash parts the two."""
    source, target = (lang.replace("-", "_") for lang in (src_lang, tgt_lang))
    return (source, target) if source != target else ("src", "tgt")


def pair_names(folders: Sequence[Path]) -> tuple[str, str] | None:
    """The two languages in the names of a data-bin's files, as fairseq infers them."""
    for folder in folders:
        names = [path.name.split(".")[1] for path in sorted(folder.glob("*.*-*.*.idx"))]
        if len(pairs := {tuple(name.split("-")) for name in names}) == 1 and len(*pairs) == 2:
            first, second = pairs.pop()
            return first, second
    return None


@dataclass
class Layout:
    """`names` are the two languages as fairseq's files spell them."""

    folders: list[Path]
    names: tuple[str, str]
    options: TextOptions

    def languages(self) -> tuple[str, str]:
        source, target = self.options.src_lang, self.options.tgt_lang
        found = source or self.names[0], target or self.names[1]
        for lang in found:
            try:
                base_language("" if lang in NO_LANGUAGE else lang)
            except ValueError:
                raise ValueError(
                    f"'{lang}' is no language; name both, as in ?src_lang=en&tgt_lang=de"
                ) from None
        return found

    def dictionaries(self) -> list[Path]:
        for folder in self.folders:
            for names in ([f"dict.{name}.txt" for name in self.names], ["dict.txt"] * 2):
                if all((folder / name).is_file() for name in names):
                    return [folder / name for name in names]
        wanted = " and ".join(f"dict.{name}.txt" for name in self.names)
        raise ValueError(
            f"{wanted} are not in {self._places()}; name their folder with ?data=FOLDER"
        )

    def _places(self) -> str:
        return " or ".join(map(str, self.folders))

    def _candidates(self, kind: str, side: int) -> list[Path]:
        if (given := getattr(self.options, kind)) == "none":
            return []
        if given:
            path = Path(given.split(",")[-side]).expanduser()
            if not path.is_file():
                raise ValueError(f"{kind}: {path} does not exist")
            return [path]
        paths = [path for folder in self.folders for path in sorted(folder.iterdir())]
        named = [path for path in paths if NAMES[kind].fullmatch(path.name) and path.is_file()]
        return [path for path in named if path.stat().st_size < LARGEST]

    def identity(self) -> list[Any]:
        """Changes whenever `subwords` may, and is much quicker."""
        files = [
            self.dictionaries(),
            *(self._candidates(k, side) for k in NAMES for side in (0, 1)),
        ]
        sums = {path: checksum(path) for path in set().union(*files)}
        rules = self.options.model_dump(include={"subwords", "escape", "split_dashes", "lowercase"})
        named = [[(path.name, sums[path]) for path in paths] for paths in files]
        return [
            named,
            rules,
            self.options.src_lang,
            self.options.tgt_lang,
            self.names,
            self.options.codes == "none",
        ]

    def _choose(self, kind: str, side: int, pieces: list[str]) -> Path:
        """The one file that can make the dictionary's pieces."""
        name, candidates = self.dictionaries()[side].name, self._candidates(kind, side)
        if not candidates:
            raise ValueError(
                f"{name} needs a {KINDS[kind]}, and there is none in {self._places()}; "
                f"name it with ?{kind}=FILE"
            )
        fitting = [path for path in candidates if _share_made(kind, path, pieces) >= FITTING]
        if not fitting:
            listed = ", ".join(map(str, candidates))
            raise ValueError(
                f"the pieces of {name} were not made by {listed}; name their {KINDS[kind]} with "
                f"?{kind}=FILE"
            )
        own = re.compile(rf"(?<![a-z]){re.escape(self.names[side])}(?![a-z])", re.IGNORECASE)
        fitting = [path for path in fitting if own.search(path.name)] or fitting
        if len({checksum(path) for path in fitting}) > 1:
            listed = " and ".join(map(str, fitting))
            raise ValueError(f"{listed} both fit {name}; choose one with ?{kind}=FILE")
        return fitting[0]

    def subwords(self, side: int, say: Callable[..., None] = log.debug) -> Subwords:
        """Of the source (0) or the target (1). The dictionary's pieces tell their kind."""
        path, options = self.dictionaries()[side], self.options
        pieces = read_dictionary(path)
        starts = sum(piece.startswith("▁") for piece in pieces)
        joins = sum(piece.endswith("@@") for piece in pieces)
        if starts > joins:
            model = self._choose("spm", side, pieces)
            say("Text for %s is cut by %s", path, model)
            return DictionarySentencePiece(model.read_bytes(), pieces)
        if not joins and not options.codes:
            raise ValueError(
                f"{path} holds neither SentencePiece's pieces nor BPE's; if its tokens are whole "
                "words, add ?codes=none"
            )
        codes = None if options.codes == "none" else self._choose("codes", side, pieces)
        scheme = options.subwords or "moses"
        habits = Habits.of(pieces) if scheme == "moses" else Habits(False, False, False)
        given = options.model_dump(
            include={"escape", "split_dashes", "lowercase"}, exclude_none=True
        )
        habits = replace(habits, **given)
        say("Text for %s is cut by %s rules, %s, and %s", path, scheme, habits, codes)
        merges = read_merges(codes) if codes else []
        return DictionaryBPE(merges, pieces, scheme, self.languages()[side], habits)


def _share_made(kind: str, path: Path, pieces: list[str]) -> float:
    """Of the first pieces with several characters, the share that a subword file can make."""
    common = [piece for piece in pieces[len(SPECIALS) :] if not piece.startswith("madeupword")]
    try:
        if kind == "spm":
            model = sentencepiece.SentencePieceProcessor(model_proto=path.read_bytes())
            made = set(model.id_to_piece(list(range(len(model)))))
        else:
            units = ["".join(merge.split(" ")) for merge in read_merges(path)[1:]]
            made = {unit[:-4] if unit.endswith("</w>") else f"{unit}@@" for unit in units}
            if "</w>" in {merge.split(" ")[1] for merge in read_merges(path)}:
                made |= set(units)  # In the first format, a word may end without its mark.
    except (ValueError, RuntimeError):
        return 0.0
    long = [piece for piece in common if len(piece.removesuffix("@@")) > 1][:5000]
    return sum(piece in made for piece in long) / len(long) if long else 1.0
