import gzip
import re

import pytest

from nmtlib.text.treebanks import read_treebank

CONLLU = """# newdoc

# text = Er geht  zum Zug.
1 Er _ PRON PPER _ 2 nsubj _ _
2 geht _ VERB VVFIN _ 0 root _ _
2.1 fährt _ VERB _ _ _ _ 2:conj _
3-4 zum _ _ _ _ _ _ _ _
3 zu _ ADP APPR _ 5 case _ _
4 dem _ DET ART _ 5 det _ _
5 Zug _ NOUN NN _ 2 obl _ SpaceAfter=No
6 . _ PUNCT $. _ 2 punct _ _

1-2 Don't _ _ _ _ _ _ _ SpaceAfter=No
1 Do _ AUX VB _ 0 root _ _
2 n't _ PART RB _ 1 advmod _ _
3 ! _ PUNCT . _ 1 punct _ _
"""
CONLLU = re.sub(r"(?m)^\d.*", lambda row: row[0].replace(" ", "\t"), CONLLU)
PTB = r"""*x* A banner *x*
( (S (NP-SBJ-1 (`` ``) (NN cats\/dogs) ('' '')) (VP=2 (VBD ran)
     (S (NP-SBJ (-NONE- *-1)) (VP (-NONE- *?*)))
     (PRN (-LRB- -LRB-) (NN day-LRB-s-RRB-) (-RRB- -RRB-))) (. .)) )
(NP (# #) (CD 1)) (TOP (INTJ (UH Oh)))
"""


@pytest.fixture
def save(tmp_path):
    def save(text, name="trees.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return save


def content(sentences):
    return [(s.text, s.words, s.spans, s.tags, s.heads, s.tree) for s in sentences]


def test_multi_word_tokens_and_empty_nodes(save):
    german, english = read_treebank(save(CONLLU))
    assert german.words == ["Er", "geht", "zu", "dem", "Zug", "."]
    assert german.heads == [2, 0, 5, 5, 2, 2]
    assert [german.cut(i, i + 1) for i in range(6)] == ["Er", "geht", "zum", "zum", "Zug", "."]
    assert german.cut(1, 5) == "geht  zum Zug"
    assert german.aligned_to(" Er geht zum Zug .").cut(3, 6) == "zum Zug ."
    assert (english.text, english.spans) == ("Don't!", [(0, 2), (2, 5), (5, 6)])
    assert english.origin.endswith("trees.txt, line 13")


def test_traces_function_tags_and_escapes_go(save):
    first, bare, top = read_treebank(save(PTB))
    assert first.words == ['"', "cats/dogs", '"', "ran", "(", "day(s)", ")", "."]
    assert first.tags == ["``", "NN", "''", "VBD", "-LRB-", "NN", "-RRB-", "."]
    phrases = [(node.label, node.start, node.end) for node in first.tree.walk() if node.children]
    assert phrases == [("ROOT", 0, 8), ("S", 0, 8), ("NP", 0, 3), ("VP", 3, 7), ("PRN", 4, 7)]
    assert first.aligned_to("“cats/dogs” ran (day(s)).").cut(0, 3) == "“cats/dogs”"
    assert [node.label for node in bare.tree.walk()] == ["ROOT", "NP", "#", "CD"]
    assert [node.label for node in top.tree.walk()] == ["ROOT", "INTJ", "UH"]


def test_depth_is_that_of_the_published_example(save):
    (sentence,) = read_treebank(
        save("""(ROOT (SBARQ (WHNP (WP Who)) (SQ (VP (VBD knew) (SBAR (WHNP (WP who))
        (S (VP (MD would) (VP (VB be) (ADVP (RB there)))))))) (. ?)))""")
    )
    assert sentence.tree.depth() == 10


def test_a_very_deep_tree_needs_no_recursion(save):
    (sentence,) = read_treebank(save("(S " * 5000 + "(NN x)" + ")" * 5000))
    assert sentence.tree.depth() == 5002


@pytest.mark.parametrize("text", [CONLLU, PTB], ids=["conllu", "ptb"])
def test_files_as_people_save_them_read_the_same(save, text):
    expected = content(read_treebank(save(text)))
    for variant in (
        "\ufeff" + text.replace("\n", "\r\n"),
        text.replace("\n", " \n"),
        "\n\n" + text.replace("\n\n", "\n\t\t\n\n").rstrip(),
    ):
        assert content(read_treebank(save(variant))) == expected
    assert content(read_treebank(save(gzip.compress(text.encode()), "trees.gz"))) == expected


def test_folders_are_read_in_order_and_only_for_tree_files(save, tmp_path):
    with pytest.raises(ValueError, match="holds no file"):
        read_treebank(tmp_path)
    save("(NN second)", "b/1.MRG")
    save("(NN first)", "a.ptb")
    save("(NN stale)", ".ipynb_checkpoints/a.ptb")
    save("Read me", "README.md")
    assert [sentence.text for sentence in read_treebank(tmp_path)] == ["first", "second"]
    save(CONLLU, "c.conllu")
    with pytest.raises(ValueError, match="both CoNLL-U and PTB"):
        read_treebank(tmp_path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CONLLU.replace("\t5\tcase", "\t9\tcase"), "line 3: word 3 has head 9"),
        (CONLLU.replace("\t2\tobl", "\t3\tobl"), "line 3: word 3 never reaches the root"),
        (CONLLU.replace("\t2\tobl", "\t0\tobl"), "line 3: the sentence has 2 roots"),
        (CONLLU.replace("\t2\tobl", "\t_\tobl"), "line 10: the head '_'"),
        (CONLLU.replace("4\tdem", "7\tdem"), "line 9: found the ID '7' where word 4 is due"),
        (CONLLU.replace("1-2", "1-4"), "line 13: the token 1-4 runs past"),
        (CONLLU.replace("\t", " "), "line 4: a CoNLL-U line has 10 tab-separated columns"),
        (CONLLU.replace("_\n\n", "_\n"), "line 12: .*a blank line must end"),
        ("(S (NN a))\n(S (NN b)\n", "line 2: this tree is never closed"),
        ("(ROOT (S (NN a))\n(ROOT (S (NN b)))", "line 1: this tree is not closed"),
        ("(S (NN a))\n(S (NN b)))", r"line 2: '\)' stands outside"),
        ("(S (NN a b))", "line 1: the word 'b' has no tag"),
        ("(S (NN a) (-LRB- ())", "line 1: the bracket .* is empty"),
        ("(S (-NONE- *))", "line 1: the tree has no words"),
        ("\n# nothing\n", "holds no trees"),
    ],
    ids=lambda value: value[:12],
)
def test_a_broken_tree_is_refused_with_file_and_line(save, text, message):
    with pytest.raises(ValueError, match=rf"trees\.txt,? {message}"):
        read_treebank(save(text))


def test_readers_agree_with_stanzas_on_gum(shared_data):
    from stanza.models.constituency import tree_reader
    from stanza.utils.conll import CoNLL

    for path in sorted((shared_data / "gum/dep").iterdir())[::30]:
        ours, theirs = read_treebank(path), CoNLL.conll2doc(str(path)).sentences
        assert [s.text for s in ours] == [s.text for s in theirs]
        assert [s.heads for s in ours] == [[word.head for word in s.words] for s in theirs]

        brackets = shared_data / f"gum/const/{path.stem}.ptb"
        trees = tree_reader.read_treebank(str(brackets))
        for sentence, tree, words in zip(read_treebank(brackets), trees, ours, strict=True):
            labels = []
            tree.visit_preorder(internal=lambda node, labels=labels: labels.append(node.label))
            assert [node.label for node in sentence.tree.walk() if node.children] == labels
            assert sentence.tree.depth() == tree.depth()
            assert sentence.aligned_to(words.text).spans == words.spans
