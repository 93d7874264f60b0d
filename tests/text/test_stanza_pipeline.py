"""The Stanza adapter end to end, on throw-away models that Stanza's own trainers fit to GUM."""

import json
import re
from collections import Counter
from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np
import pytest

from nmtlib.data.datasets import locate
from nmtlib.text.parsers import load_parser, noun_phrases
from nmtlib.text.reading import read_lines
from nmtlib.text.treebanks import read_treebank
from nmtlib.text.trees import skeleton, top_down

pytestmark = pytest.mark.slow

AWKWARD = [
    "It rained. We stayed at home. Nobody called.",
    "",
    "  She  doesn't\tlike the company's (new) logo.  ",
    "A heading\n\nand its text\u2028on one line",
    "\u200b",
    "Café 😀 costs €3 — “really”…",
    "?",
    "It rained. We stayed at home. Nobody called.",
]


def short_sentences(split, suffix, limit):
    """GUM's sentences of 5 to 18 words, as they are written in its files."""
    text = locate(f"gum:{split}.{suffix}").read_text("utf-8")
    word = r"(?m)^\d+\t" if suffix == "conllu" else r"\([^ ()]+ [^ ()]+\)"
    blocks = [block.strip() for block in re.split(r"\n\n+", text)]
    short = [block for block in blocks if 5 <= len(re.findall(word, block)) <= 18]
    return short[:: max(1, len(short) // limit)][:limit]


def write_training_data(work):
    from stanza.utils.datasets import prepare_tokenizer_data

    for split, limit in (("train", 2500), ("valid", 40)):
        conllu, text = work / f"{split}.conllu", work / f"{split}.txt"
        blocks = [
            "\n".join(re.findall(r"(?m)^(?:# text =|\d+(?:-\d+)?\t).*", block))
            for block in short_sentences(split, "conllu", limit)
        ]
        conllu.write_text("".join(f"{block}\n\n" for block in blocks), "utf-8")
        # Paragraphs of several sentences, so that the tokeniser learns to split them.
        texts = [sentence.text for sentence in read_treebank(conllu)]
        paragraphs = [" ".join(texts[i : i + 5]) for i in range(0, len(texts), 5)]
        text.write_text("\n\n".join(paragraphs) + "\n\n", "utf-8")
        outputs = ["-o", work / f"{split}.labels", "-m", work / f"{split}.mwt.json"]
        prepare_tokenizer_data.main([str(part) for part in (text, conllu, *outputs)])
    trees = short_sentences("train", "ptb", 1500)
    (work / "train.ptb").write_text("\n".join(trees), "utf-8")
    (work / "valid.ptb").write_text("\n".join(trees[::20]), "utf-8")


def write_vectors(work, path):
    """Random word vectors, since the constituency parser will not start without any."""
    from stanza.models.common.pretrain import Pretrain

    counts = Counter(word for s in read_treebank(work / "train.conllu") for word in s.words)
    vectors = np.random.default_rng(0).normal(size=(300, 16)).round(3)
    rows = [
        " ".join([word, *map(str, vector)])
        for (word, _), vector in zip(counts.most_common(300), vectors, strict=True)
    ]
    (work / "vectors.txt").write_text("\n".join(["300 16", *rows]) + "\n", "utf-8")
    Pretrain(str(path), str(work / "vectors.txt")).load()


def exact_match_scorer(kbest):
    """In place of CoreNLP's Java scorer, which the trainer asks only which epoch to keep."""

    def process(results):
        matches = [result.gold == result.predictions[0].tree for result in results]
        return SimpleNamespace(f1=float(np.mean(matches)), treeF1=matches, HasField=lambda _: False)

    return nullcontext(SimpleNamespace(process=process))


@pytest.fixture(scope="module")
def models(shared_data, tmp_path_factory):
    from stanza.models import constituency_parser, mwt_expander, parser, tagger, tokenizer
    from stanza.models.constituency import parser_training

    work, folder = tmp_path_factory.mktemp("training"), tmp_path_factory.mktemp("stanza")
    kinds = ("tokenize", "mwt", "pos", "depparse", "constituency", "pretrain")
    for kind in kinds:
        (folder / "en" / kind).mkdir(parents=True)

    def train(trainer, kind, options):
        saving = ["--save_dir", str(folder / "en" / kind), "--save_name", "gum.pt"]
        trainer.main([*options.split(), *saving, "--shorthand", "en_gum", "--lang", "en", "--cpu"])

    conllu = "--train_file train.conllu --eval_file valid.conllu --output_file out.conllu"
    small = f"""{conllu} --no_pretrain --no_char --num_layers 1 --hidden_dim 48 --word_emb_dim 32
        --deep_biaff_hidden_dim 32 --dropout 0.1 --word_dropout 0.1 --word_cutoff 1
        --optim adam --lr 0.01 --no_second_optim"""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NMTLIB_DATA", str(shared_data))
        patch.setattr(parser_training, "EvaluateParser", exact_match_scorer)
        patch.chdir(work)
        write_training_data(work)
        write_vectors(work, folder / "en/pretrain/gum.pt")
        (work / "vectors.pt").write_bytes((folder / "en/pretrain/gum.pt").read_bytes())
        train(
            tokenizer,
            "tokenize",
            """--txt_file train.txt --label_file train.labels --mwt_json_file train.mwt.json
            --dev_txt_file valid.txt --dev_label_file valid.labels --dev_conll_gold valid.conllu
            --conll_file out.conllu --steps 300 --eval_steps 300 --hidden_dim 32 --lr0 0.01
            --batch_size 16 --dropout 0.1 --unit_dropout 0.05 --feat_unit_dropout 0.05""",
        )
        train(mwt_expander, "mwt", f"{conllu} --gold_file valid.conllu --dict_only")
        train(tagger, "pos", f"{small} --max_steps 200 --eval_interval 200 --batch_size 32")
        train(
            parser,
            "depparse",
            f"{small} --max_steps 250 --eval_interval 250 --batch_size 400 --no_checkpoint",
        )
        train(
            constituency_parser,
            "constituency",
            """--train_file train.ptb --eval_file valid.ptb --wordvec_pretrain_file vectors.pt
            --no_retag --no_multistage --no_checkpoint --hidden_size 32 --delta_embedding_dim 16
            --num_lstm_layers 1 --num_output_layers 2 --epochs 2 --epoch_size 1500 --optim adamw
            --learning_rate 0.01 --oracle_initial_epoch 9 --oracle_frequency 0""",
        )
    english = {kind: {"gum": {}} for kind in kinds}
    english["constituency"]["gum"]["dependencies"] = [{"model": "pretrain", "package": "gum"}]
    english["packages"] = {"default": dict.fromkeys(kinds[:-1], "gum") | {"lemma": "identity"}}
    (folder / "resources.json").write_text(json.dumps({"en": english}))
    return folder


def test_each_line_is_one_sentence_although_the_model_would_split_it(models):
    import stanza

    splitting = stanza.Pipeline("en", dir=str(models), processors="tokenize", download_method=None)
    assert len(splitting(AWKWARD[0]).sentences) > 1

    parsed = load_parser(f"stanza:{models}", "en", device="cpu").parse(AWKWARD)
    assert [sentence.text for sentence in parsed] == AWKWARD
    assert [bool(sentence.words) for sentence in parsed] == [bool(skeleton(t)) for t in AWKWARD]
    for sentence in filter(lambda s: s.words, parsed):
        pieces = [sentence.text[start:end] for start, end in dict.fromkeys(sentence.spans)]
        assert skeleton("".join(pieces)) == skeleton(sentence.text)
        assert len(top_down(sentence.heads)) == sentence.tree.end == len(sentence.words)
    contraction = parsed[2].words.index("n't")
    assert parsed[2].cut(contraction - 1, contraction + 1) == "doesn't"


@pytest.mark.parametrize("constituents", [True, False])
def test_phrases_agree_with_the_bundled_trees(models, constituents):
    lines = read_lines(locate("sample:test.en"))
    parser = load_parser(f"stanza:{models}", "en", constituents, device="cpu")
    parsed = parser.parse(lines)
    assert all((sentence.tree is not None) == constituents for sentence in parsed)
    assert ("en/constituency/gum" in parser.versions) == constituents

    def phrases(sentences, shift=0):
        return {
            (sentence.origin, sentence.cut(start + shift, end + shift))
            for sentence in sentences
            for start, end in noun_phrases(sentence)
            if end + shift <= len(sentence.words)
        }

    # The models are weak, so the yardstick is their own phrases with offsets one word out.
    stored = phrases(load_parser("trees:sample:test.ptb").parse(lines))
    right, by_chance = (len(phrases(parsed, shift) & stored) for shift in (0, 1))
    print(f"{right} of {len(stored)} stored phrases found, and {by_chance} when shifted")
    assert right > max(3 * by_chance, 100)
