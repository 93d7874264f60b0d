"""A detector that aligns the source with both translations and compares their words by meaning.

Nothing here is trained. LAYER, LOST_SHARE and the threshold were chosen on labelled pairs.
"""

from typing import Any, NamedTuple

import numpy as np

from nmtlib.models.pretrained import PretrainedEncoder
from nmtlib.progress import Progress
from nmtlib.testing.bags import Alternatives, fold
from nmtlib.testing.judging import Judgement, Pair
from nmtlib.testing.stop_words import stop_words_of
from nmtlib.text.words import is_punctuation, word_spans

ENCODER, LAYER = "sentence-transformers/LaBSE", 6
LOST_SHARE = 1 / 3
MARKED = 0.85  # Words this close to the worst one's distance are highlighted with it.
WORDS_AT_ONCE = 6000


class Words(NamedTuple):
    spans: np.ndarray  # (W, 2)
    vectors: np.ndarray  # (W, D), of unit length
    content: np.ndarray  # (W,) false for function words and punctuation


def distances(words: Words, text: Words) -> np.ndarray:
    """For each content word, one minus its best cosine in `text`; 0 for other words."""
    return (1 - (words.vectors @ text.vectors.T).max(axis=1, initial=0)) * words.content


def aligned(source: Words, inside: np.ndarray, translation: Words) -> np.ndarray:
    """The words of a translation that render the source words `inside` the phrase.

    Each is the best match of a content word of the phrase, and has its own best match there.
    """
    chosen = np.zeros(len(translation.spans), bool)
    if len(chosen) and inside.any():
        cosines = translation.vectors @ source.vectors.T  # (T, S)
        chosen[cosines[:, inside & source.content].argmax(axis=0)] = True
        chosen &= inside[cosines.argmax(axis=1)]
    return chosen


class SemanticDetector:
    sweep: tuple[float, ...] = (0.3, 0.35, 0.4, 0.5, 0.55, 0.6)
    threshold: float = 0.44

    def __init__(
        self, src_lang: str, tgt_lang: str, alternatives: Alternatives, device: str = "auto"
    ) -> None:
        self.languages, self.alternatives = (src_lang, src_lang, tgt_lang, tgt_lang), alternatives
        self.encoder = PretrainedEncoder(ENCODER, device)
        stack: Any = self.encoder.model.encoder
        stack.layer, self.encoder.n_layers = stack.layer[:LAYER], LAYER  # The rest is never read.

    def compare(self, pairs: list[Pair]) -> list[Judgement]:
        """Pairs that share a text are taken together, so that it is mostly encoded once."""
        found: dict[Pair, Judgement] = {}
        block: list[Pair] = []
        spans: dict[tuple[str, str], list[tuple[int, int]]] = {}
        size, todo = 0, sorted(set(pairs), key=lambda pair: (pair.container, pair))
        with Progress("Comparing meanings", len(todo)) as progress:
            for pair in todo:
                block.append(pair)
                for key in zip(pair, self.languages, strict=True):
                    if key not in spans:
                        spans[key] = word_spans(*key)
                        size += len(spans[key])
                if size >= WORDS_AT_ONCE or pair is todo[-1]:
                    words = self._encode(spans)
                    for each in block:
                        texts = [words[key] for key in zip(each, self.languages, strict=True)]
                        found[each] = self._judge(each, *texts)
                    progress.advance(len(block))
                    block, spans, size = [], {}, 0
        return [found[pair] for pair in pairs]

    def _encode(
        self, spans: dict[tuple[str, str], list[tuple[int, int]]]
    ) -> dict[tuple[str, str], Words]:
        lists = [[text[a:b] for a, b in places] for (text, _), places in spans.items()]
        vectors = np.zeros((0, self.encoder.width), np.float32)
        if filled := [words for words in lists if words]:
            vectors = self.encoder.word_states(filled)[-1].cpu().numpy()
        vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
        parts, encoded = np.split(vectors, np.cumsum(list(map(len, lists)))[:-1]), {}
        for key, words, part in zip(spans, lists, parts, strict=True):
            stop = stop_words_of(key[1])
            content = [not (is_punctuation(word) or fold(word, key[1]) in stop) for word in words]
            encoded[key] = Words(np.reshape(spans[key], (-1, 2)), part, np.array(content, bool))
        return encoded

    def _judge(
        self, pair: Pair, phrase: Words, source: Words, own: Words, outer: Words
    ) -> Judgement:
        """`own` translates the `phrase`, and `outer` its container, `source`."""
        inside: np.ndarray = np.zeros(len(source.spans), bool)
        if (start := pair.container.find(pair.phrase)) >= 0:
            inside = (source.spans[:, 1] > start) & (source.spans[:, 0] < start + len(pair.phrase))
        elif len(inside):  # The phrase is spelt otherwise in the container.
            inside[(phrase.vectors @ source.vectors.T).argmax(axis=1)] = True

        gaps = [distances(own, outer), distances(outer, own) * aligned(source, inside, outer)]
        for gap, words, starts in zip(
            gaps, (own, outer), self.alternatives.excused(pair), strict=True
        ):
            for start in starts:
                gap[(words.spans[:, 0] <= start) & (start < words.spans[:, 1])] = 0
        mismatch = np.concatenate(gaps).max(initial=0)
        lost = np.concatenate([distances(phrase, own), distances(source, outer) * inside])
        score = (1 - LOST_SHARE) * mismatch + LOST_SHARE * lost.max(initial=0)
        if bool(len(own.spans)) != bool(len(outer.spans)):  # One translation is missing.
            score = 1
        marks = (
            [(a, b) for a, b in words.spans[gap > MARKED * mismatch].tolist()]
            for gap, words in zip(gaps, (own, outer), strict=True)
        )
        return Judgement(round(float(score), 3), *marks)
