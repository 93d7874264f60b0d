"""Which stages run, and what becomes of their folders. Cells run in this process, for speed."""

import json
import threading

import nbformat
import pytest
from filelock import FileLock

from nmtlib.cli import main
from nmtlib.studies import execution, provenance, scheduling
from nmtlib.studies.checking import parameter_class
from nmtlib.studies.entries import Stage
from nmtlib.studies.updating import Update

STUDY = """\
stages:
  first: {notebook: shout}
  second:
    notebook: shout
    parameters:
      source: ${first}/shouted.txt
      others: {one: "${first}"}
  apart: {notebook: shout}
"""
ALL = ["first", "second", "apart"]


@pytest.fixture(autouse=True)
def study(lab):
    (lab / "studies/s.yaml").write_text(STUDY)


def test_only_what_changed_is_redone(run, lab, monkeypatch):
    assert run() == ALL
    assert run() == []
    assert run("--set", "first.times=1", "--set", "first.rates=0.5") == []  # The same values.
    assert run("--set", "second.times=2") == ["second"]
    assert (lab / "out/second/shouted.txt").read_text() == "HELLOHELLO"
    assert run("--set", "first.times=3") == ["first", "second"]
    (lab / "text.txt").write_text("other")
    assert run() == ALL
    (lab / "text.txt").touch()
    assert run() == []
    monkeypatch.setattr(parameter_class("shout"), "VERSION", 2)
    assert run() == ALL


def test_a_moved_study_is_reused(run, lab):
    run()
    (lab / "out").rename(lab / "new {name}")
    assert run(out="new {name}") == []


def test_reuse_across_commits_and_edits_is_reported(run, lab, monkeypatch):
    made_at = provenance.commit()
    run()
    monkeypatch.setattr(provenance, "commit", lambda: "another")
    notebook = lab / "shout.ipynb"
    notebook.write_text(notebook.read_text().replace("Shouting", "Yelling"))
    assert run() == []
    assert f"first: reused; made at commit {made_at}; the notebook has been edited" in run.said


def test_running_and_saving_a_notebook_is_no_edit(lab, capsys):
    (lab / "studies/s.yaml").write_text("stages: {shout: {parameters: {times: 2}}}")
    command = ["run", "studies/s.yaml", "--out", "out", "--no-book"]
    assert main(command) == 0  # With papermill, which adds a cell.
    notebook = nbformat.read(lab / "shout.ipynb", 4)
    notebook.metadata.kernelspec.display_name = "Python 3 (ipykernel)"
    notebook.cells[-1].execution_count = 3
    notebook.cells[-1].outputs = [nbformat.v4.new_output("stream", text="hello")]
    notebook.cells.append(nbformat.v4.new_code_cell())  # Shift-Enter in the last cell adds it.
    nbformat.write(notebook, lab / "shout.ipynb")
    assert main(command) == 0
    said = capsys.readouterr().out
    assert "shout: reused" in said and "edited" not in said


def test_only_and_redo(run, lab):
    assert run("--only", "second") == ["first", "second"]
    assert run() == ["apart"]
    assert run("--redo", "apart") == ["apart"]
    assert (lab / "out/apart/attempts.txt").read_text() == "x"
    assert run("--only", "secnd", status=1) == []
    assert "did you mean 'second'" in run.said


def test_a_failed_stage_runs_again_in_its_folder(run, lab):
    (lab / "fail").write_text("first")
    assert run(status=1) == ["first", "apart"]
    assert "stage 'first' failed: the disk is on fire" in run.said
    rows = [line.split()[:2] for line in run.said.splitlines()]
    assert all(
        row in rows for row in (["first", "failed"], ["second", "skipped"], ["apart", "finished"])
    )
    (lab / "fail").unlink()
    assert run() == ["first", "second"]
    assert (lab / "out/first/attempts.txt").read_text() == "xx"


def test_a_failed_stage_leaves_nothing_to_other_parameters(run, lab):
    (lab / "fail").touch()
    run(status=1)
    (lab / "fail").unlink()
    run("--set", "first.times=2")
    assert (lab / "out/first/attempts.txt").read_text() == "x"


def test_a_missing_table_is_made_again(run, lab):
    run()
    (lab / "out/apart/scores.csv").unlink()
    (lab / "fail").touch()
    assert run(status=1) == ["apart"]
    assert not (lab / "out/apart/manifest.json").exists()
    (lab / "fail").unlink()
    assert run() == ["apart"]


def test_nothing_is_lost_when_a_stage_is_redone(run, lab):
    run()
    (lab / "out/apart/notes.txt").write_text("mine")
    (lab / "out/apart/scores.csv").write_text("edited")
    for times in (2, 3):
        assert run("--set", f"apart.times={times}") == ["apart"]
        assert (lab / "out/apart/notes.txt").read_text() == "mine"
    assert "edited" in [path.read_text() for path in lab.glob("out/previous/*/scores.csv")]

    assert run() == []  # The first parameters again: their outputs come back.
    assert (lab / "out/apart/scores.csv").read_text() == "edited"
    assert (lab / "out/apart/shouted.txt").read_text() == "HELLO"


def test_kept_outputs_stay_when_a_stage_is_redone(run, lab, monkeypatch):
    monkeypatch.setattr(parameter_class("shout"), "KEEPS", ("attempts.*",))
    run()
    run("--set", "apart.times=2")
    assert (lab / "out/apart/attempts.txt").read_text() == "xx"


def test_caches_outlive_new_parameters_but_not_redo_or_a_new_version(run, lab, monkeypatch):
    monkeypatch.setattr(parameter_class("shout"), "CACHES", ("attempts.*",))
    attempts = lab / "out/apart/attempts.txt"
    run()
    run("--set", "apart.times=2")
    assert attempts.read_text() == "xx"
    run("--set", "apart.times=2", "--redo", "apart")
    assert attempts.read_text() == "x"
    monkeypatch.setattr(parameter_class("shout"), "VERSION", 2)
    run()
    assert attempts.read_text() == "x"


def test_a_folder_of_the_users_is_refused(run, lab):
    (lab / "out/apart").mkdir(parents=True)
    (lab / "out/apart/scores.csv").write_text("mine")
    assert run(status=1) == []
    assert "was not made by a study" in run.said


def test_two_commands_do_not_share_a_stage(run, lab):
    run("--only", "apart")
    with FileLock(lab / "out/.locks/first"):
        assert run(status=1) == []
    assert "another process" in run.said


def test_every_stage_is_checked_before_any_runs(run, lab):
    assert run("--set", "second.times=x", "--set", "apart.source=absent", status=1) == []
    assert "stage 'second': times" in run.said and "stage 'apart': source" in run.said
    assert not (lab / "out").exists()


def test_set_takes_references_and_all_stages(run, lab):
    run("--set", "*.seed=5", "--set", "apart.others=[${first}, ${second}]")
    manifest = json.loads((lab / "out/apart/manifest.json").read_text())
    assert manifest["seeds"] == {"seed": 5}
    assert [*manifest["parameters"]["others"].values()] == [str(lab / "out" / n) for n in ALL[:2]]


@pytest.mark.parametrize(
    "study, message",
    [
        ("", "has no stages"),
        ("- a", "must be a mapping"),
        ("stages: {a: [", "not valid YAML"),
        ("stage: {}", "did you mean 'stages'"),
        ("format_version: 2", "format_version"),
        ("stages: {a: {notebook: shot}}", "did you mean 'shout'"),
        ("stages: {shout: {times: 2}}", "it takes notebook, title, parameters"),
        ("stages: {shout: {parameters: {tims: 2}}}", "did you mean 'times'"),
        ("stages: {shout: {parameters: {times: 2, times: 3}}}", "'times' is given twice"),
        ("stages: {shout: {parameters: {out_dir: x}}}", "set by --out"),
        ("stages: {shout: {parameters: {source: '${shout}/x'}}}", "must come first"),
        ("stages: {shout: {parameters: {source: '${shot}/x'}}}", "did you mean 'shout'"),
        ("stages: {../up: {notebook: shout}}", "small letters"),
        ("stages: {book: {notebook: shout}}", "none of book"),
    ],
)
def test_a_bad_study_is_refused_with_its_cause(run, lab, study, message):
    (lab / "studies/s.yaml").write_text(study)
    assert run(status=1) == []
    assert message in run.said


@pytest.mark.parametrize(
    "setting, message",
    [("times=2", "stage.parameter=value"), ("frist.times=2", "'first'"), ("*.tims=2", "'times'")],
)
def test_a_bad_setting_is_refused(run, setting, message):
    assert run("--set", setting, status=1) == []
    assert message in run.said


def test_a_study_saved_on_windows_with_anchors_and_norwegian(run, lab):
    study = (
        "stages:\n  a: {notebook: shout, parameters: &all {lang: no, times: 2}}\n"
        "  b: {notebook: shout, parameters: {<<: *all, times: 3}}\n"
    )
    (lab / "studies/s.yaml").write_text(study, "utf-8-sig", newline="\r\n")
    run()
    parameters = json.loads((lab / "out/b/manifest.json").read_text())["parameters"]
    assert (parameters["lang"], parameters["times"]) == ("no", 3)


def test_export_copies_scores_but_no_sentences_or_paths(run, lab):
    run("--set", f"first.source={lab / 'text.txt'}")
    assert main(["export", "out", "--to", "kept"]) == 0
    names = {path.name for path in lab.glob("kept/second/*")}
    assert names == {"scores.csv", "metrics.json", "manifest.json"}
    assert not any(str(lab) in path.read_text() for path in lab.glob("kept/*/*"))
    assert main(["export", "out", "--to", "out"]) == 1
    assert run("--only", "apart", "--set", "apart.others=kept/second") == ["apart"]


def test_a_stage_that_fails_its_own_check_ends_with_3_also_when_reused(run):
    assert run("--set", "first.times=50", "--set", "second.source=text.txt", status=3) == ALL
    assert run("--set", "first.times=50", "--set", "second.source=text.txt", status=3) == []
    assert "stage 'first' did not pass: too long" in run.said


def test_a_dry_run_says_what_would_run_and_writes_nothing(run, lab):
    def planned(*options):
        assert run("--dry-run", *options) == []
        return [row.split()[0] for row in run.said.splitlines() if row.split()[2] == "run"]

    assert planned() == ALL and not (lab / "out").exists()
    run()
    before = {path: path.stat().st_mtime_ns for path in lab.glob("out/**/*")}
    assert planned() == []
    assert planned("--set", "first.times=2") == ["first", "second"]
    assert planned("--redo", "apart") == ["apart"]
    assert before == {path: path.stat().st_mtime_ns for path in lab.glob("out/**/*")}
    run("--dry-run", "--set", "apart.source=absent", status=1)
    assert "stage 'apart'" in run.said and "absent" in run.said


def test_a_dry_run_downloads_nothing(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("nmtlib.data.downloads.fetch", lambda name: 1 / 0)
    assert main(["run", "word-order", "--out", str(tmp_path / "out"), "--dry-run"]) == 0
    assert "en-de-fused" in capsys.readouterr().out


def test_independent_stages_run_side_by_side_on_their_own_gpus(run, monkeypatch):
    together, one_at_a_time, given = threading.Barrier(2, timeout=60), threading.Lock(), {}
    in_process = execution.execute

    def execute(notebook, output, parameters, env, label):
        given[output.parent.name] = env["CUDA_VISIBLE_DEVICES"]
        if output.parent.name != "second":
            together.wait()
        with one_at_a_time:
            in_process(notebook, output, parameters, env, label)

    monkeypatch.setattr(execution, "execute", execute)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,5,6")
    assert sorted(run("--gpus", "2,0")) == sorted(ALL)
    assert (given["first"], given["apart"]) == ("6", "4")


def test_a_stage_of_several_processes_waits_for_as_many_gpus(tmp_path, monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(scheduling, "size", lambda update: (1, int(update.stage.name[0]), "auto"))
    machine = scheduling.ThisMachine(gpus=[0, 1, 2])
    one, two, other, four = (
        Update(Stage(name, "train", tmp_path, None, {}), tmp_path, {})
        for name in ("1", "2", "2b", "4")
    )
    for update in (one, two, other):
        machine.describe(update)
    assert machine.reserve(one).args[0]["CUDA_VISIBLE_DEVICES"] == "0"
    assert machine.reserve(two).args[0]["CUDA_VISIBLE_DEVICES"] == "1,2"
    machine.release(one)
    assert machine.reserve(other) is None
    machine.release(two)
    assert machine.reserve(other).args[0]["CUDA_VISIBLE_DEVICES"] == "0,1"
    with pytest.raises(ValueError, match="processes is 4, but it may use 3 GPUs"):
        machine.describe(four)
