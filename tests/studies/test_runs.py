import hashlib
import json
import subprocess
import sys

import numpy as np
import pytest
from filelock import FileLock

from nmtlib.studies.bundled import NOTEBOOKS, notebook_defaults
from nmtlib.studies.checking import read_parameters
from nmtlib.studies.published import FIGURES
from nmtlib.studies.runs import log, read_manifest, start_run


@pytest.fixture
def start(lab):
    yield lambda **given: start_run("shout", notebook_defaults(lab / "shout.ipynb") | given)
    log.handlers.clear()


@pytest.mark.parametrize(
    "name, given, expected",
    [
        ("loud", "false", False),
        ("loud", "No", False),
        ("rates", "[1, 2]", [1.0, 2.0]),
        ("rates", "0,0.1", [0.0, 0.1]),
        ("rates", "0, 1e-3,", [0.0, 0.001]),
        ("rates", 0.3, [0.3]),
        ("times", "3", 3),
        ("note", "null", None),
        ("note", "007", "007"),
    ],
)
def test_what_papermill_leaves_as_text_is_converted(start, name, given, expected):
    assert getattr(start(**{name: given}).params, name) == expected


@pytest.mark.parametrize(
    "given, message",
    [
        ({"times": "many"}, "times: .*integer.*'many'"),
        ({"times": 1.5}, "times: .*integer"),
        ({"times": True}, "times: it must be a number"),
        ({"rates": "0,nan"}, "rates: .*finite"),
        ({"rates": "[0, 1"}, "rates: .*not valid YAML"),
        ({"note": 7}, "note: .*-r"),
        ({"lang": "English"}, "lang: 'English' is not a language code"),
        ({"device": "gpu"}, "device: "),
        ({"seed": -1}, "seed: "),
        ({"source": "absent.txt"}, "source: .*absent.txt"),
        ({"others": "studies"}, "others: .*not the folder of a finished run"),
        ({"out_dir": "text.txt"}, "out_dir: .*is a file"),
        ({"times": "x", "loud": "very"}, "times: .*\nloud: "),
    ],
)
def test_bad_values_are_refused_by_name_before_anything_is_written(start, lab, given, message):
    with pytest.raises(ValueError, match=message):
        start(**given)
    assert not (lab / "runs").exists()


def test_the_class_checks_its_inputs(start, lab):
    (lab / "text.txt").write_text("")
    with pytest.raises(ValueError, match="source is empty"):
        start()


def test_manifest_metrics_and_log(start):
    run = start(seed=7)
    log.info("half way")
    assert "half way" in (run.out_dir / "run.log").read_text()
    assert not (run.out_dir / "manifest.json").exists()
    run.finish({"score": np.float32(0.5), "undefined": float("nan"), "counts": np.arange(2)})

    metrics = json.loads((run.out_dir / "metrics.json").read_text())
    assert metrics == {"score": 0.5, "undefined": None, "counts": [0, 1]}
    manifest = read_manifest(run.out_dir)
    assert manifest["filled_in"] == {}
    assert manifest["seeds"] == {"seed": 7}
    assert manifest["parameters"]["rates"] == [0.5]
    assert manifest["inputs"][0]["checksum"] == hashlib.sha256(b"hello").hexdigest()
    assert manifest["packages"]["numpy"] == np.__version__
    assert manifest["hardware"]["cores"] >= 1


@pytest.mark.parametrize(
    "manifest, message",
    [
        ({"name": "my web app"}, "not the manifest of an nmtlib run"),
        ({"format_version": 1, "notebook": "train"}, "holds a run of 'train'"),
        ({"format_version": 99, "notebook": "shout"}, "format 99"),
    ],
)
def test_another_manifest_is_not_overwritten(start, lab, manifest, message):
    (lab / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(ValueError, match=message):
        start(out_dir=".")


def test_plain_papermill_fails_on_a_mistyped_name(lab):
    command = [sys.executable, "-m", "papermill", "shout.ipynb", "out.ipynb", "-p", "tims", "2"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode != 0
    assert "unknown parameter 'tims'; did you mean 'times'?" in result.stderr
    assert not (lab / "runs").exists()


def test_an_interrupted_rerun_is_not_taken_for_the_finished_run_before_it(start):
    start().finish({"score": 1})
    run = start(times=2)
    with pytest.raises(ValueError, match="not the folder of a finished run"):
        read_manifest(run.out_dir)
    assert not (run.out_dir / "metrics.json").exists()
    start(times=2)
    assert json.loads((run.out_dir / "earlier-metrics.json").read_text()) == {"score": 1}
    run.finish({"score": 2})
    assert not list(run.out_dir.glob("earlier-*"))


def test_two_notebooks_do_not_share_a_folder(start):
    run = start()
    lock = FileLock(run.out_dir / ".run.lock", timeout=0)
    with pytest.raises(TimeoutError):
        lock.acquire()
    run.finish({})
    with lock, pytest.raises(RuntimeError, match="another notebook is at work"):
        start()
    assert read_manifest(run.out_dir)["notebook"] == "shout"


def test_a_copy_of_a_notebook_refuses_a_parameter_that_it_is_too_old_for(tmp_path):
    def start(cell, figures):
        history = [cell, f"# Parameters\nfigures = {figures!r}"]
        return start_run("paper", {"out_dir": tmp_path, "figures": figures, "_ih": history})

    older, current = "out_dir = 'a'", "out_dir = 'a'\nfigures = None"
    with pytest.raises(ValueError, match="figures: .*nmtlib init"):
        start(older, str(FIGURES))
    assert start(older, None).params.figures is None
    assert start(current, str(FIGURES)).params.figures == str(FIGURES)
    log.handlers.clear()


@pytest.mark.parametrize(
    "notebook, name", [("probe", "parser"), ("audit", "parser"), ("purity", "target_parser")]
)
def test_a_file_of_trees_is_an_input_of_its_run(notebook, name):
    values = notebook_defaults(NOTEBOOKS / f"{notebook}.ipynb") | {name: "trees:mine.conllu"}
    assert read_parameters(notebook, values)[0].implied_files()[name] == "mine.conllu"
