"""A data-bin as one of our prepared corpora, id for id, and the other way round."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from nmtlib.data.corpus import Pair
from nmtlib.data.prepared import Preparation, PreparedCorpus, write_records
from nmtlib.data.ragged import write_ragged
from nmtlib.fairseq_engine.indexed import Indexed, read_indexed, write_indexed
from nmtlib.files import cached_folder, checksum, fingerprint
from nmtlib.models.fairseq.layout import Layout, TextOptions, file_names, pair_names
from nmtlib.models.folder import read_config
from nmtlib.progress import Progress, log
from nmtlib.text.dictionaries import (
    DictionaryBPE,
    Habits,
    read_dictionary,
    running_text,
    write_dictionary,
)
from nmtlib.text.reading import write_lines
from nmtlib.text.subwords import SIDES, UNK, Subwords, load_sides, save_sides
from nmtlib.text.words import WordCounter

VERSION = 1
BLOCK = 20_000


def _cached(kind: str, key: object, build: Callable[[Path], None]) -> Path:
    return cached_folder(kind, fingerprint(["data-bin", VERSION, key]), build)


def write_data_bin(corpus: PreparedCorpus) -> Path:
    """The corpus as the training split of a data-bin in the cache, with the same rows."""
    names = file_names(corpus.preparation.src_lang, corpus.preparation.tgt_lang)

    def build(folder: Path) -> None:
        sides = (corpus.source, corpus.src_subwords), (corpus.target, corpus.tgt_subwords)
        for name, (ids, subwords) in zip(names, sides, strict=True):
            write_dictionary(folder / f"dict.{name}.txt", subwords.pieces)
            ending = f"{'-'.join(names)}.{name}.idx"
            write_indexed(folder / f"train.{ending}", ids.values, ids.lengths)
            # fairseq opens a validation split even if it validates nothing.
            write_indexed(folder / f"valid.{ending}", ids[0], ids.lengths[:1])

    return _cached("data-bins", corpus.folder.name, build)


def _blocks(side: Indexed) -> Iterator[list[list[int]]]:
    """Rows without their EOS, some thousands at a time."""
    ends = side.lengths.cumsum()
    for first in range(0, len(ends), BLOCK):
        start = ends[first] - side.lengths[first]
        stops = (ends[first : first + BLOCK] - start).tolist()
        ids = side.values[start : start + stops[-1]].tolist()
        yield [ids[a : b - 1] for a, b in zip([0, *stops], stops, strict=False)]


class DataBin:
    """`spec` is a folder, with the options of `TextOptions` after a `?`. The subwords are those of
    the model folder `lender` if there is one, and are otherwise looked for in and above it."""

    def __init__(self, spec: str, languages: Sequence[str], lender: Path | None = None) -> None:
        self.folder, options = TextOptions.split(spec)
        self.languages, self.lender = (languages[0], languages[1]), lender
        if not self.folder.is_dir():
            raise ValueError(f"{self.folder} is not a folder")
        self.names = self.languages
        if not any(self.folder.glob(f"dict.{languages[0]}.txt")):
            self.names = pair_names([self.folder]) or self.languages
            if not {"src", "source", "input"} & {self.names[0]}:
                found = ", ".join(path.name for path in sorted(self.folder.glob("dict*.txt")))
                raise ValueError(
                    f"{self.folder} has no dict.{languages[0]}.txt, which src_lang asks for; its "
                    f"dictionaries are: {found or 'none'}"
                )
        options = options.model_copy(update={"src_lang": languages[0], "tgt_lang": languages[1]})
        self.layout = Layout([self.folder, self.folder.resolve().parent], self.names, options)
        self.pieces = [read_dictionary(path) for path in self.layout.dictionaries()]

    def indexes(self, split: str) -> list[Path]:
        """The split's two `.idx` files, or none. As for fairseq, either direction serves."""
        for pair in ("-".join(self.names), "-".join(self.names[::-1])):
            paths = [self.folder / f"{split}.{pair}.{name}.idx" for name in self.names]
            if all(path.is_file() for path in paths):
                return paths
        return []

    def read(self, split: str) -> list[Indexed]:
        if not (paths := self.indexes(split)):
            wanted = " and ".join(f"{split}.{'-'.join(self.names)}.{n}.idx" for n in self.names)
            raise ValueError(f"{self.folder} lacks {wanted}")
        if self.indexes(f"{split}1"):
            raise ValueError(f"{self.folder} has {split} in shards; binarise it as one")
        sides = [read_indexed(p, len(each)) for p, each in zip(paths, self.pieces, strict=True)]
        if len(sides[0].lengths) != len(sides[1].lengths):
            sizes = [f"{p} has {len(s.lengths):,}" for p, s in zip(paths, sides, strict=True)]
            raise ValueError(f"the sides differ in their lines: {' and '.join(sizes)}")
        return sides

    def has_whole_references(self, split: str) -> bool:
        return bool(self.indexes(split)) and UNK not in self.read(split)[1].values

    def subwords(self, say: Callable[..., None] = log.debug) -> list[Subwords]:
        if self.lender is None:
            return [self.layout.subwords(side, say) for side in (0, 1)]
        found = load_sides(self.lender, read_config(self.lender)["subwords"], *self.languages)
        if [each.pieces for each in found] != self.pieces:
            raise ValueError(f"{self.folder} has other dictionaries than the model to start from")
        return found

    def _key(self, split: str, subwords: list[Subwords]) -> list[object]:
        """Of content alone, since a corpus under another name would not find its checkpoints."""
        files = [path.with_suffix(end) for path in self.indexes(split) for end in (".idx", ".bin")]
        with TemporaryDirectory() as scratch:
            save_sides(Path(scratch), subwords)
            return [*map(checksum, [*files, Path(scratch)]), subwords[0].scheme, self.languages]

    def files(self, split: str) -> tuple[Path, Path]:
        """The split as text again. Training text is joined by quick rules, not by Moses'."""

        subwords = self.subwords()

        def build(folder: Path) -> None:
            for name, side, each in zip(SIDES, self.read(split), subwords, strict=True):
                rows = (row for block in _blocks(side) for row in block)
                decode = partial(_spell, each) if split == "train" else each.decode
                write_lines(folder / f"{name}.txt", map(decode, rows))

        folder = _cached("data-bins", ["text", split, self._key(split, subwords)], build)
        return folder / "source.txt", folder / "target.txt"

    def corpus(self, max_length: int) -> PreparedCorpus:
        """The training pairs, but for those with an empty side or more tokens on one."""
        return self._prepared(self.subwords(log.info), max_length, False)

    def bare_corpus(self) -> PreparedCorpus:
        """Every training pair, in fairseq's rows, for objectives: they need no subword file."""
        plain = Habits(False, False, False)
        bare: list[Subwords] = [DictionaryBPE([], p, "tokenized", "en", plain) for p in self.pieces]
        return self._prepared(bare, 2**31, True)

    def _prepared(self, subwords: list[Subwords], max_length: int, bare: bool) -> PreparedCorpus:
        languages = ("en", "en") if bare else self.languages  # A bare one's may be src and tgt.
        joint, size = self.pieces[0] == self.pieces[1], len(self.pieces[1])
        how = Preparation(*languages, subwords[0].scheme, size, joint, max_length)

        def build(folder: Path) -> None:
            _write_corpus(folder, self.read("train"), subwords, how, bare)

        key = [self._key("train", subwords), max_length, bare]
        return PreparedCorpus(_cached("corpora", key, build))


def _spell(subwords: Subwords, row: list[int]) -> str:
    if subwords.scheme == "moses":
        return running_text([subwords.pieces[i] for i in row])
    return subwords.decode(row)


def _write_corpus(
    folder: Path, sides: list[Indexed], subwords: list[Subwords], how: Preparation, bare: bool
) -> None:
    sizes = np.stack([side.lengths for side in sides])  # (2, pairs)
    filled = (sizes.min(0) > 1) | bare
    kept = filled & (sizes.max(0) <= how.max_length)
    if not kept.any():
        raise ValueError(f"every pair is empty or has more than max_length={how.max_length} tokens")
    whole = [Indexed(side.values[kept.repeat(side.lengths)], side.lengths[kept]) for side in sides]
    save_sides(folder, subwords)
    for name, side in zip(SIDES, whole, strict=True):
        with write_ragged(folder / f"{name}_ids", "int32") as writer:
            writer.add(side.values, side.lengths.tolist())
    words = WordCounter(how.tgt_lang)
    progress = Progress("Reading the data-bin", int(kept.sum()))
    with write_ragged(folder / "source_text", "uint8") as text, progress:
        if bare:  # It has no text, but an empty file cannot be mapped.
            text.add(np.zeros(1, np.uint8), [1])
        for sources, targets in () if bare else zip(*map(_blocks, whole), strict=True):
            raw = [_spell(subwords[0], row).encode() for row in sources]
            text.add(np.frombuffer(b"".join(raw), np.uint8), list(map(len, raw)))
            words.add([_spell(subwords[1], row) for row in targets])
            progress.advance(len(raw))
    ratios, ends, lopsided = sizes.max(0) / sizes.min(0) * filled, sizes.cumsum(1), []
    for row in ratios.argsort(kind="stable")[:-6:-1].tolist():
        spans = zip(sides, subwords, ends[:, row] - sizes[:, row], ends[:, row] - 1, strict=True)
        texts = [_spell(each, side.values[a:b].tolist()) for side, each, a, b in spans]
        lopsided.append((round(ratios[row], 2), Pair(row + 1, *texts)))
    pairs = int(kept.sum()), int((~filled).sum()), int((filled & ~kept).sum())
    write_records(folder, how, words, pairs, lopsided)
