"""What a release stored opens and resumes today.

Each archive holds a study folder, with its model and checkpoint, and the prepared corpus of the
cache. To add one, run this file as a script with that release first on PYTHONPATH.
"""

import json
import os
import shutil
import tarfile
import tempfile
from pathlib import Path

import numpy as np
import pytest

import nmtlib
from nmtlib.cli import main
from nmtlib.data.datasets import locate
from nmtlib.files import read_json, write_json
from nmtlib.models.shape import ARCHITECTURES
from nmtlib.studies import execution
from nmtlib.studies.runs import log
from nmtlib.tables import read_table
from nmtlib.text.reading import write_lines

HERE = Path(__file__).absolute().parent
MINUTE = {"layers": 1, "width": 16, "heads": 2, "ffn_width": 16}
STUDY = """\
stages:
  train:
    parameters: {train_src: train.en, train_tgt: train.de, valid_src: valid.en, valid_tgt: valid.de,
      vocab_size: 400, max_updates: 400, max_tokens: 512, learning_rate: 0.03, warmup: 40,
      dropout: 0, validate_every: 400, average: 1, precision: float32, device: cpu}
"""
RUN = ["run", "study.yaml", "--out", "out", "--no-book"]
LONGER = [*RUN, "--set", "train.max_updates=404"]


def execute(notebook, output, values, *rest):
    """Runs a notebook's cells here, where the architecture is minute."""
    shutil.copy(notebook, output)
    cells = [
        cell for cell in json.loads(notebook.read_text())["cells"] if cell["cell_type"] == "code"
    ]
    for cell in cells[1:]:
        exec("".join(cell["source"]), values)


def losses():
    lines = map(nmtlib.read_lines, ("valid.en", "valid.de"))
    return np.concatenate(nmtlib.load_model("out/train/model").token_losses(*lines)).tolist()


def last_loss():
    return float(read_table("out/train/history.csv")["train_loss"].iloc[-1])


@pytest.fixture(params=sorted(path.name for path in HERE.glob("*.tar.xz")))
def expected(request, tmp_path, monkeypatch):
    """Unpacks an archive into the current directory, and gives what its release computed."""
    with tarfile.open(HERE / request.param) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NMTLIB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setitem(ARCHITECTURES, "tiny", MINUTE)
    monkeypatch.setattr(execution, "execute", execute)
    yield read_json("expected.json")
    log.handlers.clear()


def test_a_stored_model_scores_and_translates_as_it_did(expected):
    np.testing.assert_allclose(losses(), expected["losses"], atol=1e-4)
    found = nmtlib.load_model("out/train/model").translate(nmtlib.read_lines("valid.en"))
    assert found == nmtlib.read_lines("out/train/valid.translations.txt")


def test_a_stored_study_is_reused_and_its_earlier_outputs_come_back(expected, capsys):
    assert main(RUN) == main([*RUN, "--set", "train.beam=1"]) == 0
    assert capsys.readouterr().out.count("train: reused") == 2
    assert read_json("out/train/model/nmtlib.json")["beam"] == 1
    assert main(["export", "out", "--to", "kept"]) == 0


def test_a_stored_checkpoint_resumes_on_the_stored_corpus(expected):
    corpora = [path for path in Path("cache/corpora").iterdir() if path.is_dir()]
    assert main(LONGER) == 0
    assert "Resuming from update 400" in Path("out/train/run.log").read_text()
    assert last_loss() == pytest.approx(expected["loss_of_4_more_updates"], abs=1e-3)
    assert corpora == [path for path in Path("cache/corpora").iterdir() if path.is_dir()]


if __name__ == "__main__":
    ARCHITECTURES["tiny"], execution.execute = MINUTE, execute
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        for split, size in {"train": 300, "valid": 4}.items():
            for name in (f"{split}.en", f"{split}.de"):
                write_lines(name, nmtlib.read_lines(locate(f"toy:{name}"))[:size])
        os.environ["NMTLIB_CACHE"] = f"{scratch}/cache"
        Path("study.yaml").write_text(STUDY)
        assert main([*RUN, "--set", "train.beam=1"]) == main(RUN) == 0
        found = {"losses": losses()}
        shutil.rmtree("cache/fonts", ignore_errors=True)  # Large, and only a copy.
        with tarfile.open(HERE / f"{nmtlib.__version__}.tar.xz", "w:xz") as archive:
            for path in sorted(Path().iterdir()):
                archive.add(path)
            assert main(LONGER) == 0
            write_json("expected.json", found | {"loss_of_4_more_updates": last_loss()})
            archive.add("expected.json")
