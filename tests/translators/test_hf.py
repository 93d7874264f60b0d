import json
import shutil

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from nmtlib import load_translator
from nmtlib.products import ON_X86
from nmtlib.translators.hf import conversion, engines
from nmtlib.translators.hf import translator as hf_translator
from nmtlib.translators.hf.direction import check_declared
from nmtlib.translators.hf.t5 import T5Engine
from nmtlib.translators.loading import check_spec, identity

from .tiny_models import LINES, save

T5 = "google-t5/t5-small"
# For each family, what its model card says to do for English to German.
RECIPES = {
    "marian": (None, None, None),
    "m2m100": ("en", "forced_bos_token_id", "__de__"),
    "nllb": ("eng_Latn", "forced_bos_token_id", "deu_Latn"),
    "mbart50": ("en_XX", "forced_bos_token_id", "de_DE"),
    "mbart": ("en_XX", "decoder_start_token_id", "de_DE"),
}


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    return {family: save(family, tmp_path_factory.mktemp(family)) for family in RECIPES}


@pytest.fixture(scope="module")
def t5():
    return load_translator(f"hf:{T5}", "en", "de", "cpu")


def load(folder, src_lang="en", tgt_lang="de", **options):
    return load_translator(f"hf:{folder}", src_lang, tgt_lang, "cpu", **options)


def one_by_one(name, texts, src_lang=None, setting=None, token=None, **search):
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(name)
    model.generation_config.forced_eos_token_id = None
    if src_lang:
        tokenizer.src_lang = src_lang
        model.generation_config.decoder_start_token_id = tokenizer.eos_token_id
        search[setting] = tokenizer.convert_tokens_to_ids(token)
    outputs = [model.generate(**tokenizer(t, return_tensors="pt"), **search)[0] for t in texts]
    first = 2 if setting == "forced_bos_token_id" else 1
    return [tokenizer.decode(ids[first:], skip_special_tokens=True) for ids in outputs]


@pytest.mark.parametrize("family", RECIPES)
def test_both_engines_follow_each_familys_recipe(folders, family):
    texts = ["a dog", "Good morning", "the old house", "Anna"]
    expected = one_by_one(folders[family], texts, *RECIPES[family], max_length=64)
    assert len(set(expected)) > 1  # Or a model that ignores its input would pass.
    for engine in ("ctranslate2", "transformers"):
        assert load(folders[family], engine=engine, beam=1).translate(texts) == expected


def test_t5_equals_generate_on_sentences_and_short_phrases(t5):
    texts = ["The old house stands by the river.", "a dog", "12", "Why did nobody call the police?"]
    prefixed = [f"translate English to German: {text}" for text in texts]
    expected = one_by_one(T5, prefixed, num_beams=4, max_length=100)
    assert t5.translate(texts) == load(T5, engine="ctranslate2").translate(texts) == expected
    assert t5.translate(texts, batch_size=1) == t5.translate(texts)
    assert not t5.unfinished


def test_every_sentence_of_a_long_line_is_translated(t5):
    sentences = ["The house is red.", "Dr. Weber lives there."] * 200 + ["Thank you."]
    assert t5.translate([" ".join(sentences)]) == [" ".join(t5.translate(sentences))]


@pytest.mark.parametrize("engine", ["auto", "ctranslate2"])
def test_int8_is_the_users_choice(t5, engine):
    small = load_translator(f"hf:{T5}?precision=int8&beam=1&engine={engine}", "en", "fr", "cpu")
    assert t5.options.precision == "float32"
    if small.engine.name == "nmtlib":
        assert small.engine.int8 and not t5.engine.int8
    else:
        assert small.engine.translator.compute_type.startswith("int8")
    assert "maison" in small.translate(["The house is red."])[0]


@pytest.mark.skipif(not ON_X86, reason="the engine is for x86")
@pytest.mark.parametrize(
    "kind, settings",
    [
        (transformers.T5Config, {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False}),
        (transformers.MT5Config, {}),
    ],
)
@pytest.mark.parametrize("beam", [1, 3])
def test_our_engine_equals_generate_on_the_later_kinds_of_t5(tmp_path, kind, settings, beam):
    shape = {"d_model": 32, "d_kv": 6, "num_heads": 4, "d_ff": 48, "num_layers": 2}
    near = {"relative_attention_num_buckets": 8, "relative_attention_max_distance": 6}
    config = kind(vocab_size=6, decoder_start_token_id=0, **shape | near | settings)
    torch.manual_seed(1)
    model = transformers.AutoModelForSeq2SeqLM.from_config(config)
    for name, weight in model.named_parameters():
        weight.data.normal_(mean="norm" in name, std=0.05 if "shared" in name else 0.4)
    model.save_pretrained(tmp_path)
    sources = [[*torch.randint(2, 6, (length,)).tolist(), 1] for length in range(1, 21)]
    batch, cpu = [(sources, [30] * 20)], torch.device("cpu")
    [found] = T5Engine(str(tmp_path), [0], "float32").search(batch, beam)
    [expected] = engines.TransformersEngine(str(tmp_path), [0], cpu, "float32").search(batch, beam)
    # At the cap, a beam of ours also counts the cost of ending.
    whole = [n for n, ids in enumerate(expected) if beam == 1 or ids[-1] == 1]
    assert [found[n] for n in whole] == [expected[n] for n in whole]
    assert len({tuple(found[n]) for n in whole}) > 3


def test_a_model_that_lacks_weights_is_refused(folders, tmp_path):
    weights = shutil.copytree(folders["marian"], tmp_path / "model") / "model.safetensors"
    kept = {name: each for name, each in load_file(weights).items() if ".fc2." not in name}
    save_file(kept, weights, {"format": "pt"})
    with pytest.raises(ValueError, match=r"lacks 6 weights, such as model\.decoder"):
        load(weights.parent)


def test_our_engine_is_refused_where_it_cannot_run(folders):
    with pytest.raises(ValueError, match=r"runs T5 and mT5.*this is marian"):
        load(folders["marian"], engine="nmtlib")


@pytest.mark.parametrize("engine", ["ctranslate2", "transformers"])
def test_input_past_the_position_table_is_read_and_a_capped_output_is_flagged(
    folders, engine, caplog
):
    translator = load(folders["mbart50"], engine=engine)
    start = " ".join(LINES[:1] * 6)
    texts = [f"{start} a dog", f"{start} Good morning"]
    first, second = translator.translate(texts)
    assert first != second
    assert translator.unfinished == set(texts)  # A random model seldom stops.
    assert "reached the length cap" in caplog.text


def test_a_pair_that_the_model_lacks_is_refused(folders, t5, tmp_path):
    with pytest.raises(ValueError, match="en-de, en-fr, en-ro, not de-en"):
        check_spec(f"hf:{T5}", "de", "en")
    with pytest.raises(ValueError, match="target language is de, not fr"):
        check_spec(f"hf:{folders['marian']}", "en", "fr")
    for family in ("m2m100", "nllb", "mbart50", "mbart"):
        with pytest.raises(ValueError, match="no target language tlh"):
            load(folders[family], "en", "tlh")
    english = transformers.AutoTokenizer.from_pretrained(folders["mbart50"]).vocab["en_XX"]
    to_english = shutil.copytree(folders["mbart50"], tmp_path / "to-english")
    (to_english / "generation_config.json").write_text(json.dumps({"forced_bos_token_id": english}))
    with pytest.raises(ValueError, match="fixes its target as en_XX"):
        load(to_english, "fr", "de")


def test_a_multilingual_marian_model_gets_its_target_tag(tmp_path):
    tags = [">>cmn_Hant<<", ">>cmn_Hans<<", ">>yue<<"]
    save("marian", tmp_path, tags, {"source_lang": "eng", "target_lang": "zho"})
    for lang, tag in (("zh", ">>cmn_Hans<<"), ("zh-TW", ">>cmn_Hant<<"), ("yue", ">>yue<<")):
        translator = load(tmp_path, "en", lang, engine="transformers")
        assert translator.tokenizer.convert_ids_to_tokens(translator.encode(["a"])[0])[0] == tag
    with pytest.raises(ValueError, match="target language"):
        load(tmp_path, "en", "de")


@pytest.mark.parametrize("declared", ["ROMANCE", "roa", "mul", "es+fr", "fra", "fr_CA"])
def test_a_marian_source_may_be_a_group(declared):
    check_declared({"source_lang": declared, "target_lang": "en"}, "fr", "en-GB")
    with pytest.raises(ValueError, match="target language is en"):
        check_declared({"source_lang": declared, "target_lang": "en"}, "fr", "de")


def test_a_model_is_converted_once_and_again_when_it_changes(folders, tmp_path, monkeypatch):
    folder = shutil.copytree(folders["marian"], tmp_path / "model")
    first, before = load(folder).translate(LINES[2:3]), identity(f"hf:{folder}", "en", "de")
    with monkeypatch.context() as patch:
        patch.delattr(conversion, "_convert")
        assert load(folder).translate(LINES[2:3]) == first
    save("marian", folder, decoder_layers=1)
    assert load(folder).translate(LINES[2:3]) != first
    assert identity(f"hf:{folder}", "en", "de") != before


def test_an_interrupted_conversion_leaves_nothing_behind(folders, tmp_path, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setenv("NMTLIB_CACHE", str(tmp_path))
    with monkeypatch.context() as patch:
        patch.setattr(conversion, "CTranslate2Engine", interrupt)
        with pytest.raises(KeyboardInterrupt):
            load(folders["marian"])
    assert not list(tmp_path.rglob("model.bin"))
    assert load(folders["marian"]).engine.name == "ctranslate2"


def test_a_conversion_that_changes_the_output_is_not_used(tmp_path, caplog):
    """CTranslate2 starts Marian from a zero vector; fine-tuning can move that embedding."""
    model = transformers.MarianMTModel.from_pretrained(save("marian", tmp_path))
    model.model.shared.weight.data[-1] = torch.linspace(-2, 2, 32)
    model.save_pretrained(tmp_path)
    assert load(tmp_path).engine.name == "transformers"
    assert "translates short phrases differently" in caplog.text
    with pytest.raises(ValueError, match="int8 needs CTranslate2"):
        load(tmp_path, precision="int8")


def test_transformers_takes_over_where_ctranslate2_cannot_start_on_a_gpu(folders, monkeypatch):
    class WithoutCublas:
        def __init__(self, *arguments):
            pass

        def search(self, batches, beam):
            raise RuntimeError("Library libcublas.so.12 is not found or cannot be loaded")

    monkeypatch.setattr(hf_translator, "pick_device", lambda device: torch.device("cuda"))
    monkeypatch.setattr(hf_translator, "CTranslate2Engine", WithoutCublas)
    monkeypatch.setattr(hf_translator, "TransformersEngine", lambda *arguments: arguments)
    assert torch.device("cuda") in load(folders["marian"]).engine


def test_several_workers_keep_the_order(folders, monkeypatch):
    texts = [f"{line[:size]}" for line in LINES for size in range(3, 20, 4)]
    expected = load(folders["marian"]).translate(texts)
    monkeypatch.setattr(engines, "cores", lambda: 4)
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    translator = load(folders["marian"])
    assert translator.engine.translator.num_translators == 3
    assert translator.translate(texts, batch_size=1) == expected
