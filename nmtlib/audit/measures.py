"""Every measure of an audit, for each system and condition, on the same samples of lines."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from functools import cache, partial

import numpy as np
import pandas as pd

from nmtlib.attacks.copying import COUNTS, copy_counts
from nmtlib.attacks.scores import Resampled, between_systems, percent, tabulate
from nmtlib.audit.texts import CLEAN
from nmtlib.scoring.bootstrap import resampled_sums
from nmtlib.scoring.surface import bleu, chrf
from nmtlib.text.words import count_words, is_punctuation, split_words

KEYS = ["system", "perturbation", "p"]
RARE_BELOW = 10  # As in the attack.


def rare_words(references: Iterable[str], lang: str, training: Mapping[str, int]) -> set[str]:
    """The references' words that are rare in `training`. Without that, those that occur once.

    >>> sorted(rare_words(["a cat, a dog."], "en", {}))
    ['cat', 'dog']
    """
    counts = count_words(references, lang)
    if training:
        rare = (word for word in counts if training.get(word, 0) < RARE_BELOW)
    else:
        rare = (word for word, times in counts.items() if times == 1)
    return {word for word in rare if not is_punctuation(word)}


def with_word_counts(
    sentences: pd.DataFrame, src_lang: str, tgt_lang: str, rare: Collection[str] = ()
) -> pd.DataFrame:
    """Add each row's words and copies and, with references, its copying errors and rare words."""
    sent = sentences.assign(source=sentences["perturbed"], reference=sentences.get("reference", ""))
    counts = copy_counts(sent, src_lang, tgt_lang)
    if "reference" not in sentences:
        return sentences.join(counts.drop(columns="copying_errors"))
    if rare:
        words = partial(split_words, lang=tgt_lang)
        rare_in = cache(lambda text: Counter(word for word in words(text) if word in rare))
        pairs = sentences[["translation", "reference"]].values
        found = [((rare_in(t) & rare_in(r)).total(), rare_in(r).total()) for t, r in pairs]
        counts[["rare_found", "rare_words"]] = found
    return sentences.join(counts)


def measure(
    sentences: pd.DataFrame, lang: str, samples: int, seed: int, tokenized: bool = False
) -> tuple[pd.DataFrame, Resampled]:
    """The rows with their own `consistency` and `chrf`, and the measures of each `KEYS`.

    Every condition holds the same lines in the same order, and a system's clean one comes first.
    """
    scored = []
    resampled: dict[tuple, dict[str, np.ndarray]] = {}
    for cell, rows in sentences.groupby(KEYS, sort=False):
        output, scores = rows["translation"], {}
        if "reference" in rows:
            scores["bleu"] = bleu(output, rows["reference"], lang, tokenized)
            scores["chrf"] = chrf(output, rows["reference"])
        scores["consistency"] = chrf(output, rows["clean_translation"])
        scored.append(rows.assign(**{n: s.by_line() for n, s in scores.items() if n != "bleu"}))

        tallies = rows.filter([*COUNTS, "rare_found", "rare_words"]).assign(
            changed=rows["perturbed"] != rows["source"],
            unchanged=output == rows["clean_translation"],
        )
        statistics = [tallies.to_numpy(float), *(score.statistics for score in scores.values())]
        totals, *sums = resampled_sums(statistics, samples, seed)
        values = {name: scores[name].formula(s) for name, s in zip(scores, sums, strict=True)}
        clean = values if cell[1] == CLEAN else resampled[cell[0], CLEAN, 0]
        values |= {f"{n}_lost": clean[n] - values[n] for n in ("bleu", "chrf") if n in values}
        resampled[cell] = values | _rates(dict(zip(tallies, totals.T, strict=True)), len(rows))
    return pd.concat(scored), resampled


def _rates(sums: Mapping[str, np.ndarray], lines: int) -> dict[str, np.ndarray]:
    rates = {name: 100 * sums[name] / lines for name in ("unchanged", "changed")}
    for name, part, whole in [
        ("copy_ratio", "copies", "words"),
        ("copying_error_rate", "copying_errors", "copies"),
        ("rare_recall", "rare_found", "rare_words"),
    ]:
        if part in sums:
            rates[name] = percent(sums[part], sums[whole])
    return rates


def tables_of(resampled: Resampled, keys: list[str]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The measures with their intervals, and the gaps between systems with p-values too."""
    differences = {  # `changed` describes the input.
        key: {name: values for name, values in quantities.items() if name != "changed"}
        for key, quantities in between_systems(resampled).items()
    }
    gaps = tabulate(differences, [keys[0], "baseline", *keys[1:]], tested=True)
    return tabulate(resampled, keys), gaps
