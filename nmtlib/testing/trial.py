"""One method's trial of a translator: translate the pairs, judge them, and discount noise."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import product

import pandas as pd

from nmtlib.testing.bags import fold
from nmtlib.testing.judging import Detector, Judgement, Pair, judge, pairs_in
from nmtlib.text.translating import Translator
from nmtlib.text.words import split_words
from nmtlib.translators.noise import Noise, measure_noise

STAGES = ("initialisation", "pairs", "translation", "detection")
REPEATS = 3  # How often a noisy system is asked again for the texts of a suspicious pair.


class Trial:
    """Keeps the accounts of a method. Trials that share `known` translate each text once."""

    def __init__(self, method: str, known: dict[str, str] | None = None) -> None:
        self.method, self.known = method, {} if known is None else known
        self.seconds = dict.fromkeys(STAGES, 0.0)
        self.volume = dict.fromkeys(("texts", "words", "characters"), 0)
        self.noise = Noise(pd.DataFrame(columns=["text", "first", "second", "differs"]))

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.seconds[name] += time.perf_counter() - started

    def costs(self) -> dict[str, object]:
        seconds = {f"{name}_s": round(value, 3) for name, value in self.seconds.items()}
        return {"method": self.method, **seconds, **self.volume}

    def translate(self, pairs: pd.DataFrame, translator: Translator) -> pd.DataFrame:
        """Add the translations. All texts go in one call, and each is translated on its own."""
        texts = _texts(pairs)
        with self.stage("translation"):
            new = [text for text in texts if text not in self.known]
            self.known.update(zip(new, translator.translate(new), strict=True))
        words = sum(len(split_words(text, translator.src_lang, False)) for text in texts)
        self.volume = {"texts": len(texts), "words": words, "characters": sum(map(len, texts))}
        return pairs.assign(
            method=self.method,
            phrase_translation=[self.known[text] for text in pairs["phrase"]],
            container_translation=[self.known[text] for text in pairs["container"]],
        )

    def judge(
        self, pairs: pd.DataFrame, detector: Detector, translator: Translator, seed: int = 0
    ) -> pd.DataFrame:
        """Add the scores, and `noise`: whether a pair was suspicious only by chance."""
        with self.stage("detection"):
            judged = judge(pairs, detector).assign(noise=False)
        doubtful = judged["score"] > min(detector.threshold, *detector.sweep)
        with self.stage("translation"):
            self.noise = self._noise(translator, judged, 100, seed)
            # Noise that is too rare for that sample gathers among the suspicious pairs.
            if not (self.noise.rate or self._noise(translator, judged[doubtful], 50, seed).rate):
                return judged
            texts = _texts(judged[doubtful])
            rounds = [translator.ask_again(texts) for _ in range(REPEATS)]
        answers = {
            text: list(dict.fromkeys([self.known[text], *again]))
            for text, *again in zip(texts, *rounds, strict=True)
        }
        with self.stage("detection"):
            suspects = pairs_in(judged[doubtful])
            lasting = _lasting_scores(suspects, answers, detector, translator.tgt_lang)
        judged.loc[doubtful, "score"] = lasting
        suspicious = judged["score"] > detector.threshold
        return judged.assign(noise=judged["suspicious"] & ~suspicious, suspicious=suspicious)

    def _noise(self, translator: Translator, pairs: pd.DataFrame, size: int, seed: int) -> Noise:
        texts = _texts(pairs)
        return measure_noise(translator, texts, [self.known[text] for text in texts], size, seed)


def _texts(pairs: pd.DataFrame) -> list[str]:
    return list(dict.fromkeys([*pairs["phrase"], *pairs["container"]]))


def _lasting_scores(
    pairs: list[Pair], answers: dict[str, list[str]], detector: Detector, lang: str
) -> list[float]:
    """Each pair's least score over all the answers to its two texts; 0 if the blame shifts."""
    groups = [
        [Pair(phrase, container, *both) for both in product(answers[phrase], answers[container])]
        for phrase, container, *_ in pairs
    ]
    judgements = iter(detector.compare([pair for group in groups for pair in group]))
    scores = []
    for group in groups:
        found = [next(judgements) for _ in group]
        blamed = [_blamed(*each, lang) for each in zip(group, found, strict=True)]
        shifts = any(blamed) and not set.intersection(*blamed)
        scores.append(0 if shifts else min(judgement.score for judgement in found))
    return scores


def _blamed(pair: Pair, judgement: Judgement, lang: str) -> set[str]:
    sides = zip(pair[2:], judgement[1:], strict=True)
    return {fold(text[start:end], lang) for text, marks in sides for start, end in marks}
