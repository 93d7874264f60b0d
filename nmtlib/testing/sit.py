"""Structure-invariant testing (He, Meister and Su 2020): like sentences translate in like form."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import torch
import transformers

from nmtlib.data.batches import by_length
from nmtlib.hardware import pick_device, pick_dtype
from nmtlib.hub import load_quietly
from nmtlib.progress import Progress
from nmtlib.testing.judging import Judgement, Pair
from nmtlib.testing.transrepair import differing_words
from nmtlib.testing.variants import Replacements, word_class
from nmtlib.text.parsing import Parser
from nmtlib.text.trees import Sentence

FILLERS = 10


class MaskFiller:
    """A masked language model's best words for each noun and adjective."""

    def __init__(self, name: str, device: str = "auto") -> None:
        self.device = pick_device(device)
        name = str(Path(name.removeprefix("hf:")).expanduser())
        self.tokenizer: Any = transformers.AutoTokenizer.from_pretrained(
            name, trust_remote_code=False
        )
        loader = transformers.AutoModelForMaskedLM
        model, missing = load_quietly(loader, name, dtype=pick_dtype(self.device))
        if missing:
            raise ValueError(f"{name} was not trained to fill in masked words")
        self.model: Any = model.to(self.device).eval()

    def replacements(self, sentences: Sequence[Sentence]) -> list[Replacements]:
        """The first and last token of a sentence stay, as does one too long for the model."""
        found: list[dict[int, list[str]]] = [{} for _ in sentences]
        gaps, ids = [], []
        for number, sentence in enumerate(sentences):
            for index in range(1, len(sentence.words) - 1):
                if word_class(sentence, index) in ("noun", "adjective"):
                    (start, end), text = sentence.spans[index], sentence.text
                    masked = text[:start] + self.tokenizer.mask_token + text[end:]
                    row = self.tokenizer(masked, verbose=False).input_ids
                    fits = len(row) <= self.model.config.max_position_embeddings - 2
                    if fits and row.count(self.tokenizer.mask_token_id) == 1:
                        gaps.append((number, index))
                        ids.append(row)
        with Progress("Filling gaps", len(ids)) as progress:
            for rows in by_length(list(map(len, ids)), 1024) if ids else []:
                for row, words in zip(rows, self._best([ids[row] for row in rows]), strict=True):
                    number, index = gaps[row]
                    old = sentences[number].words[index].lower()
                    found[number][index] = [
                        word for word in words if len(word) > 1 and word.isalnum()
                        if word.lower() != old
                    ]  # fmt: skip
                progress.advance(len(rows))
        return [dict(sorted(words.items())) for words in found]

    @torch.no_grad()
    def _best(self, ids: list[list[int]]) -> list[list[str]]:
        batch = self.tokenizer.pad({"input_ids": ids}, return_tensors="pt").to(self.device)
        logits = self.model(**batch).logits[batch.input_ids == self.tokenizer.mask_token_id]
        best = logits.topk(FILLERS).indices.tolist()  # (B, FILLERS)
        return [[self.tokenizer.decode([token]).strip() for token in row] for row in best]


def relation_distance(first: Iterable[str], second: Iterable[str]) -> int:
    """The sum, over dependency relations, of the difference in their counts.

    >>> relation_distance(["nsubj", "obj", "amod", "amod"], ["nsubj", "obj", "obj", "advmod"])
    4
    """
    counts = Counter(first)
    counts.subtract(second)
    return sum(map(abs, counts.values()))


class StructureDetector:
    sweep: tuple[float, ...] = (0, 2, 4, 6, 8, 10)
    threshold: float = 0

    def __init__(self, parser: Parser, lang: str) -> None:
        self.parser, self.lang = parser, lang

    def compare(self, pairs: list[Pair]) -> list[Judgement]:
        parsed = self.parser.parse([text for pair in pairs for text in pair[2:]])
        if any(sentence.words and not sentence.relations for sentence in parsed):
            raise ValueError("SIT needs dependency trees of the translations")
        return [
            Judgement(
                relation_distance(variant.relations or [], original.relations or []),
                *differing_words(variant.text, original.text, self.lang),
            )
            for variant, original in zip(parsed[::2], parsed[1::2], strict=True)
        ]


def most_distant(judged: pd.DataFrame, top: int = 1) -> pd.DataFrame:
    """Each sentence's `top` variants by score. Ties go to the shorter translation."""
    keyed = judged.assign(length=list(map(len, judged["phrase_translation"])))
    ranked = keyed.sort_values(["score", "length"], ascending=[False, True], kind="stable")
    return ranked.groupby("line").head(top).drop(columns="length").sort_index()
