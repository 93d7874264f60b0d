from collections import Counter
from itertools import combinations

import pytest

from nmtlib.probing.examples import SPLITS, TASKS, Example, identity, separate, split_at_random
from nmtlib.probing.sources import CONSTITUENTS, DEPENDENCIES, make_tasks, read_trees
from nmtlib.probing.tasks import Sizes, build_task, top_sequence
from nmtlib.text.treebanks import read_treebank
from nmtlib.text.trees import Sentence
from nmtlib.text.words import is_punctuation


def sentence(text, **columns):
    words = text.split()
    return Sentence(text, words, [], **{"tags": ["_"] * len(words)} | columns)


def check_balanced_and_apart(tasks):
    assert [task.name for task in tasks] == list(TASKS)
    for task in tasks:
        splits = [getattr(task, split) for split in SPLITS]
        for first, second in combinations(splits, 2):
            assert not {identity(e.words) for e in first} & {identity(e.words) for e in second}
        for split in splits if task.classes else []:
            assert all(5 <= len(e.words) <= 28 for e in split)
            counts = Counter(e.label for e in split)
            assert sorted(counts) == task.classes and len(set(counts.values())) == 1
            if task.name == "TreeDepth":
                by_bin = Counter(((len(e.words) - 5) // 3, e.label) for e in split)
                assert all(by_bin[b, c] == n for (b, _), n in by_bin.items() for c in task.classes)


@pytest.mark.parametrize("sizes", [Sizes(), Sizes(max_train=300, max_eval=100)])
def test_tasks_are_balanced_and_their_splits_share_nothing(toy_trees, sizes):
    tasks = make_tasks(None, toy_trees, sizes)
    check_balanced_and_apart(tasks)
    if sizes.max_train:
        assert all(280 < len(task.train) <= 300 and len(task.test) <= 100 for task in tasks)


@pytest.mark.slow
def test_gum_gives_all_five_tasks(shared_data):
    check_balanced_and_apart(make_tasks(None, read_trees(["gum"], 1), Sizes()))


def test_bshift_exchanges_one_inner_pair_of_words(toy_trees):
    splits = toy_trees[DEPENDENCIES]
    task = build_task("BShift", splits, Sizes())
    real, used = {tuple(s.words) for s in splits[2]}, {e.words for e in task.test}
    for example in task.test:
        w = example.words
        undone = [
            (*w[:i], w[i + 1], w[i], *w[i + 2 :])
            for i in range(1, len(w) - 1)
            if not is_punctuation(w[i]) and not is_punctuation(w[i + 1])
        ]
        assert (w in real) == (example.label == "O")
        if example.label == "I":
            assert (real - used).intersection(undone)  # Its original is under no other label.


def test_bshift_leaves_out_quotes_and_sentences_without_a_pair():
    plain = [sentence(f"w{i} saw the cat .") for i in range(12)]
    odd = [sentence(text) for text in ("He said “ stop it ” .", "Well , no no , fine", "Too short")]
    task = build_task("BShift", [odd + plain[:4], plain[4:8], plain[8:]], Sizes(1))
    assert [e.words[0] for e in task.train] == ["w1", "w0", "w3", "w2"]


def test_sentence_labels(tmp_path):
    (tmp_path / "trees.ptb").write_text(
        "(ROOT (SBARQ (WHNP (WP Who)) (SQ (VP (VBD knew) (SBAR (WHNP (WP who)) (S (VP (MD would)"
        " (VP (VB be) (ADVP (RB there)))))))) (. ?)))\n"
        "( (S (NP-SBJ (PRP It)) (VP (VBD fell)) (. .)))\n"
        "(ROOT (S (ADVP (RB Then)) (, ,) (NP (PRP it)) (VP (VBD fell)) (. .)))\n"
        "(ROOT (S (NP (PRP It)) (VP (VBD fell))))\n"
    )
    trees = [s.tree for s in read_treebank(tmp_path / "trees.ptb")]
    assert trees[0].depth() == 10
    assert [top_sequence(tree) for tree in trees] == ["WHNP_SQ_.", "NP_VP_.", None, None]


def test_labels_are_those_of_the_trees(toy_trees):
    trees = {tuple(s.words): s.tree for s in toy_trees[CONSTITUENTS][2]}
    depth, top = make_tasks(["TreeDepth", "TopConst"], toy_trees, Sizes())
    assert all(e.label == str(trees[e.words].depth()) for e in depth.test)
    for example in top.test:
        sequence = top_sequence(trees[example.words])
        assert example.label == (sequence if sequence in top.classes else "OTHER")


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        (
            {"tags": ["NN", "HYPH", "NN", "VBD", "."], "upos": ["X", "PUNCT", "X", "X", "PUNCT"]},
            [4],
        ),
        ({"tags": ["NN", "$(", "NN", "VVFIN", "$."], "upos": ["X", "PUNCT", "X", "X", "X"]}, [1]),
        ({}, [1, 4]),
    ],
)
def test_punctuation_by_penn_tags_then_universal_tags_then_spelling(columns, expected):
    split = [sentence("a - b c .", heads=[3, 3, 4, 0, 4], **columns)]
    (example,) = build_task("Depth", [split] * 3, Sizes(1)).test
    assert example.punctuation.nonzero()[0].tolist() == expected


def test_a_repeated_sentence_stays_only_in_its_last_split():
    texts = [["a b", "c d", "c d", "It 's"], ["A B", "e"], ["it’s"]]
    kept = separate([[Example(tuple(text.split())) for text in split] for split in texts], 0)
    assert [sorted(" ".join(e.words) for e in split) for split in kept] == [
        ["c d"],
        ["A B", "e"],
        ["it’s"],
    ]


def test_the_random_split_is_seeded_and_ignores_order():
    items = [Example((str(i % 100),)) for i in range(150)]
    first, backwards, other = (
        [[e.words for e in split] for split in split_at_random(given, seed)]
        for given, seed in ((items, 1), (items[::-1], 1), (items, 2))
    )
    assert list(map(len, first)) == [70, 20, 10]
    assert first == backwards and set(first[2]) != set(other[2])


@pytest.mark.parametrize("name", TASKS)
@pytest.mark.parametrize("size", [0, 30])
def test_too_few_examples_are_refused_by_name(toy_trees, name, size):
    few = {kind: [split[:size] for split in splits] for kind, splits in toy_trees.items()}
    with pytest.raises(ValueError, match=f"{name} has too few examples: its train split has"):
        make_tasks([name], few, Sizes())
