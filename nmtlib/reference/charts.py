"""The figures of the findings. Each function draws one panel, and returns its title."""

from matplotlib.axes import Axes

from nmtlib.figures.attack import draw_curve, looks_of
from nmtlib.figures.style import PALETTE
from nmtlib.reference.claims import phrases, purity, word_order
from nmtlib.reference.claims.papers import all_claims, tally
from nmtlib.reference.cross import SHARE_KEPT, SYSTEMS, Cross, P
from nmtlib.reference.estimates import Estimate
from nmtlib.reference.panels import add_legend, add_mark, draw_dots, look_of
from nmtlib.reference.results import Results


def verdicts(axis: Axes, results: Results) -> str:
    counts = {paper: tally(claims) for paper, claims in all_claims(results).items()}
    colours = [PALETTE[0], PALETTE[1], "0.55", "0.88"]
    for row, found in enumerate(counts.values()):
        start = 0
        for (verdict, count), colour in zip(found.items(), colours, strict=True):
            bar = axis.barh(row, count, 0.6, start, color=colour, label="" if row else verdict)
            ink = "black" if colour == colours[-1] else "white"
            axis.bar_label(bar, [str(count or "")], label_type="center", color=ink)
            start += count
    axis.set(yticks=range(len(counts)), ylim=(len(counts) - 0.5, -1.2), xticks=[])
    axis.set_yticklabels([paper.replace(" ", "\n") for paper in counts])
    axis.grid(visible=False)
    axis.spines[:].set_visible(False)
    axis.legend(loc="upper left", ncols=2, columnspacing=1, handlelength=1, borderaxespad=0)
    return "The papers' claims, at small scale"


def _swap_curves(axis: Axes, results: Results, pair: str) -> str:
    scores = results.table(f"word-order/{pair}-attack/scores")
    if len(scores):
        for name, look in looks_of(scores["system"], SYSTEMS).items():
            draw_curve(axis, scores[scores["system"] == name], "bleu", look | {"label": name})
        axis.set_ylabel("BLEU")
        add_legend(axis)
    return f"Swapped words, {pair.title()}"


def swaps_en_de(axis: Axes, results: Results) -> str:
    return _swap_curves(axis, results, "en-de")


def swaps_de_en(axis: Axes, results: Results) -> str:
    return _swap_curves(axis, results, "de-en")


def _probe(axis: Axes, results: Results, task: str, label: str) -> None:
    encoders = {"plain, untrained": "plain (untrained)", "plain": "plain", "fused": "fused"}
    encoders |= {"fused, BERT\nmasked": word_order.NO_BERT}
    encoders |= {"fused, self-\nattention masked": word_order.NO_SELF}
    scores = {row: results.probe(word_order.PROBE, task, name) for row, name in encoders.items()}
    scores["BERT itself"] = results.probe("bert-gum/tasks", task, "BERT")
    draw_dots(axis, {"": scores}, label, zero=False)


def bshift(axis: Axes, results: Results) -> str:
    _probe(axis, results, "BShift", "BShift accuracy (%)")
    add_mark(axis, 50, "chance")
    return "Can a probe detect a swap?"


def distance(axis: Axes, results: Results) -> str:
    _probe(axis, results, "Distance", "Distance, Spearman × 100")
    add_mark(
        axis, results.probe(word_order.PROBE, "Distance", "position only").value, "position only"
    )
    return "Can it read the dependency tree?"


def gains(axis: Axes, results: Results) -> str:
    found = {
        name.replace(", ", ",\n"): results.gain(phrases.COMPARISON, name, phrases.CONTROL)
        for name in results.distinct(f"{phrases.COMPARISON}/gains", "system")
        if name not in (phrases.CONTROL, "NPMT")  # Another network, on a budget of its own.
    }
    draw_dots(axis, {"": found}, "BLEU over the control")
    add_mark(axis, phrases.PAPER_GAIN, "the paper's gain")
    return "Phrase training and its rivals"


def familiarity(axis: Axes, results: Results) -> str:
    subsets = results.distinct(f"{phrases.COMPARISON}/familiarity", "subset")
    pair = phrases.METHOD, phrases.CONTROL
    found = {subset: results.gain(phrases.COMPARISON, *pair, subset) for subset in subsets}
    draw_dots(axis, {"": found}, "BLEU over the control")
    return "PAT + drop, by familiarity"


def transfer(axis: Axes, results: Results) -> str:
    def gain(size: str, name: str) -> Estimate:
        return results.gain(phrases.TRANSFER, f"{size}: {name}", f"{size}: {phrases.CONTROL}")

    tables = {"own table": "PAT", "teacher's": "PAT + teacher"}
    found = {
        label: {f"{size}\npairs": gain(size, name) for size in phrases.SIZES}
        for label, name in tables.items()
    }
    draw_dots(axis, found, "BLEU over the control")
    return "PAT on less data"


def precision(axis: Axes, results: Results) -> str:
    found = {f"Purity, d = {d}": purity.swept(results, "precision", "Purity", d) for d in range(3)}
    found |= {name: purity.swept(results, "precision", name) for name in ("SIT", "TransRepair")}
    draw_dots(axis, {"": found}, "Precision (%), model-labelled", zero=False)
    add_mark(axis, purity.PAPER_PRECISION, "the paper's, d = 0")
    return "Issues that hold an error"


def detectors(axis: Axes, results: Results) -> str:
    table, where = "purity-news/semantic/detectors", {"threshold": "cross-validated"}
    found = {
        name: {
            f"{pair.title()}\n{label}": results.estimate(
                table, label.lower(), languages=pair, detector=name, **where
            )
            * 100
            for pair in ("en-zh", "zh-en")
            for label in ("precision", "F1")
        }
        for name in ("bow", "semantic")
    }
    draw_dots(axis, found, "Percent, on people's labels")
    return "Two detectors for Purity"


def swap_loss(axis: Axes, results: Results) -> str:
    cross = Cross(results)
    for row, name in enumerate(SYSTEMS):
        if lost := cross.score(name):
            ends = [[lost.value - lost.low], [lost.high - lost.value]]
            axis.barh(row, lost.value, 0.55, xerr=ends, color=look_of(name, SYSTEMS)["color"])
    axis.set(yticks=range(len(SYSTEMS)), yticklabels=SYSTEMS, ylim=(len(SYSTEMS) - 0.5, -0.5))
    axis.set_xlabel(f"BLEU lost to swaps at p = {P}")
    axis.grid(visible=False, axis="y")
    add_mark(axis, cross.score("plain").value * SHARE_KEPT, "half of plain's loss")
    return "Which change helps?"


def other_noise(axis: Axes, results: Results) -> str:
    cross = Cross(results)
    kinds = [kind for kind in cross.kinds if kind != "swap"]
    found = {name: {k: cross.score(name, kind=k) for k in kinds} for name in ("plain", "hardened")}
    draw_dots(axis, found, f"BLEU lost at p = {P}")
    return "Noise that it never saw"


def cross_gaps(axis: Axes, results: Results) -> str:
    cross = Cross(results)
    found = {
        name: {kind: cross.gap(name, "bleu", kind) for kind in ("clean", *cross.kinds)}
        for name in SYSTEMS[1:]
    }
    draw_dots(axis, found, f"BLEU over plain, p = {P}")
    return "Three changes against the plain model"


def stability(axis: Axes, results: Results) -> str:
    found = {name: Cross(results).purity_gap(name, "distance") for name in SYSTEMS[1:]}
    draw_dots(axis, {"": found}, "Purity distance less plain's (words)")
    return "Are phrases translated more alike?"


def prediction(axis: Axes, results: Results) -> str:
    cross = Cross(results)
    for name in SYSTEMS:
        x, y, look = cross.probe(name), cross.score(name), look_of(name, SYSTEMS)
        if x and y:
            axis.hlines(y.value, x.low, x.high, look["color"])
            axis.vlines(x.value, y.low, y.high, look["color"])
            axis.plot(x.value, y.value, linestyle="", label=name, **look)
            add_legend(axis)
    axis.set(xlabel="BShift accuracy (%)", ylabel=f"BLEU lost to swaps, p = {P}")
    return "Does BShift predict robustness?"
