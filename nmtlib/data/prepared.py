"""A training corpus as memory-mapped token ids, made once and kept in the cache."""

import heapq
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path

import numpy as np

from nmtlib.data.corpus import Block, Pair, iter_blocks
from nmtlib.data.encoding import Encoded, LineEncoder
from nmtlib.data.ragged import Ragged, write_ragged
from nmtlib.data.survey import survey
from nmtlib.data.workers import spread
from nmtlib.files import StrPath, cached_folder, checksum, fingerprint, read_json, write_json
from nmtlib.processes import cores
from nmtlib.progress import Progress, log
from nmtlib.text import subwords as sub
from nmtlib.text.subwords import SIDES
from nmtlib.text.words import WordCounter

FORMAT_VERSION = 1
SENTENCEPIECE_SAMPLE = 500_000  # Pairs, evenly spaced, that SentencePiece learns from.
PAIRS_FOR_A_PROCESS = 50_000  # Fewer would not repay its start.
MOST_PROCESSES = 8


@dataclass(frozen=True)
class Preparation:
    """How text becomes ids. `vocab_size` counts pieces for SentencePiece, and otherwise merges."""

    src_lang: str
    tgt_lang: str
    scheme: sub.Scheme = "sentencepiece"
    vocab_size: int = 8000
    joint: bool = True
    max_length: int = 256  # Pairs with more tokens on a side are left out.


class PreparedCorpus:
    """`source` and `target` hold ids that end in EOS. `report` says what was left out."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.report = read_json(folder / "report.json")
        self.preparation = how = Preparation(**self.report["preparation"])
        self.src_subwords, self.tgt_subwords = sub.load_sides(
            folder, how.scheme, how.src_lang, how.tgt_lang
        )
        self.source, self.target = (Ragged(folder / f"{side}_ids") for side in SIDES)
        self._text = Ragged(folder / "source_text")

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        return type(self), (self.folder.absolute(),)

    def __len__(self) -> int:
        return len(self.source)

    def source_lines(self, rows: Sequence[int] | np.ndarray) -> list[str]:
        """The raw text of these source sentences, which is what BERT reads."""
        return [self._text[row].tobytes().decode() for row in rows]

    def target_word_counts(self) -> dict[str, int]:
        return read_json(self.folder / "target_words.json")

    def seen(self, sources: Sequence[str]) -> list[bool]:
        """Whether each sentence is among the training sources, token for token."""
        rows = [(*ids, sub.EOS) for ids in self.src_subwords.encode(sources)]
        # Only rows with the length and the sum of ids of one of ours need a closer look.
        sums = np.add.reduceat(self.source.values, self.source.starts, dtype=np.int32)
        ours = [len(row) << 32 | sum(row) & 0xFFFFFFFF for row in rows]
        alike = np.flatnonzero(np.isin(self.source.lengths << 32 | sums.view(np.uint32), ours))
        found = {tuple(self.source[row].tolist()) for row in alike}
        return [row in found for row in rows]


def prepare(
    source: StrPath,
    target: StrPath | None,
    how: Preparation,
    codes: Sequence[StrPath] = (),
    subwords_from: Path | None = None,
) -> PreparedCorpus:
    """Prepare two aligned files or one TSV, unless the cache holds the result.

    Subwords are learned, or come from `codes` (one file of merges, or one for each side), or are
    those of the model folder `subwords_from`.
    """
    inputs = [Path(path) for path in (source, target, *codes) if path]
    if subwords_from:
        inputs += sorted(path for side in SIDES for path in subwords_from.glob(f"{side}.*"))
    key = fingerprint([FORMAT_VERSION, asdict(how), [checksum(path) for path in inputs]])

    def build(folder: Path) -> None:
        _Builder(source, target, how).build(folder, codes, subwords_from)

    return PreparedCorpus(cached_folder("corpora", key, build))


def write_records(
    folder: Path,
    how: Preparation,
    words: WordCounter,
    pairs: tuple[int, int, int],
    lopsided: list[tuple[float, Pair]],
) -> None:
    """The word counts and the report. `pairs` counts those kept, empty and too long."""
    write_json(folder / "target_words.json", dict(words.counts().most_common()))
    report = {
        "preparation": asdict(how),
        **dict(zip(("pairs", "dropped_empty", "dropped_long"), pairs, strict=True)),
        "lopsided": [{"length_ratio": ratio, **pair._asdict()} for ratio, pair in lopsided],
    }
    write_json(folder / "report.json", report)


def _count_words(cut: Callable[[str], list[str]], lines: Sequence[str]) -> Counter[str]:
    return Counter(chain.from_iterable(map(cut, lines)))


def _encode_sides(encoders: list[LineEncoder], block: Block) -> list[Encoded]:
    return [encode(lines) for encode, lines in zip(encoders, block[1:], strict=True)]


class _Builder:
    def __init__(self, source: StrPath, target: StrPath | None, how: Preparation) -> None:
        self.files, self.how = (source, target), how
        self.languages = how.src_lang, how.tgt_lang
        self.size, self.empty, _ = survey(source, target, self.languages)
        if not self.size:
            raise ValueError(f"{source} has no pair with text on both sides")
        self.processes = min(cores(), MOST_PROCESSES, self.size // PAIRS_FOR_A_PROCESS or 1)

    def _blocks(self) -> Iterator[Block]:
        filled = map(Block.filled, iter_blocks(*self.files, self.languages))
        return (block for block in filled if block.lines)

    def _learn(self, sides: tuple[int, ...], codes: StrPath | None) -> list[sub.Subwords]:
        """One vocabulary for these sides (0 is the source), as each side's `Subwords`."""
        how, languages = self.how, [self.languages[side] for side in sides]
        if how.scheme == "sentencepiece":
            pairs = chain.from_iterable(zip(*block[1:], strict=True) for block in self._blocks())
            sample = islice(pairs, 0, None, -(-self.size // SENTENCEPIECE_SAMPLE))
            lines = (pair[side] for pair in sample for side in sides)
            return [sub.SentencePiece.learn(lines, how.vocab_size, languages)] * len(sides)
        words = Counter[str]()
        for side, lang in zip(sides, languages, strict=True):
            count = partial(_count_words, sub.word_rules(how.scheme, lang)[0])
            blocks = (block[1:][side] for block in self._blocks())
            for _, counted in spread(count, blocks, self.processes):
                words.update(counted)
        merges = sub.read_merges(codes) if codes else sub.learn_merges(words, how.vocab_size)
        pieces = sub.WordBPE.vocabulary(merges, words)
        return [sub.WordBPE(merges, pieces, how.scheme, lang) for lang in languages]

    def build(self, folder: Path, codes: Sequence[StrPath], subwords_from: Path | None) -> None:
        log.info("Preparing %d pairs", self.size)
        if subwords_from:
            subwords = sub.load_sides(subwords_from, self.how.scheme, *self.languages)
        else:
            first, last = (codes[0], codes[-1]) if codes else (None, None)
            groups = [((0, 1), first)] if self.how.joint else [((0,), first), ((1,), last)]
            subwords = [each for sides, path in groups for each in self._learn(sides, path)]
        sub.save_sides(folder, subwords)
        self._encode(folder, subwords)

    def _encode(self, folder: Path, subwords: list[sub.Subwords]) -> None:
        kept, words = 0, WordCounter(self.how.tgt_lang)
        encode = partial(_encode_sides, [LineEncoder(each, self.processes) for each in subwords])
        lopsided: list[tuple[float, Pair]] = []
        with ExitStack() as stack:
            progress = stack.enter_context(Progress("Encoding", self.size))
            text = stack.enter_context(write_ragged(folder / "source_text", "uint8"))
            writers = [
                stack.enter_context(write_ragged(folder / f"{s}_ids", "int32")) for s in SIDES
            ]
            for block, encoded in spread(encode, self._blocks(), self.processes):
                sizes = np.stack([lengths for _, lengths in encoded])  # (2, block)
                fits = sizes.max(0) <= self.how.max_length
                for writer, (ids, lengths) in zip(writers, encoded, strict=True):
                    writer.add(ids[fits.repeat(lengths)], lengths[fits].tolist())
                _, sources, targets = block.select(fits.tolist())
                raw = list(map(str.encode, sources))
                text.add(np.frombuffer(b"".join(raw), np.uint8), list(map(len, raw)))
                words.add(targets)
                ratios = (sizes.max(0) / sizes.min(0)).round(2)
                worst = ratios.argsort(kind="stable")[-5:].tolist()
                lopsided += [(float(ratios[i]), Pair(*(each[i] for each in block))) for i in worst]
                lopsided = heapq.nlargest(5, lopsided)
                kept += len(sources)
                progress.advance(len(block.lines))
        if not kept:
            raise ValueError(f"every pair has more than max_length={self.how.max_length} tokens")
        write_records(folder, self.how, words, (kept, self.empty, self.size - kept), lopsided)
