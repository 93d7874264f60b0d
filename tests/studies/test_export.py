import pandas as pd

from nmtlib.files import read_json, write_json
from nmtlib.studies.export import export_stage
from nmtlib.tables import read_table, write_table

SYSTEMS = [
    "/home/Ann Lee/old/model",
    "/home/Ann Lee/new/model",
    "cmd:/usr/bin/mt '--with=/home/Ann Lee/x.bin'",
    "py:/home/Ann Lee/mt.py:run",
    "/home/Ann Lee/out/train/model",
    "hf:google-t5/t5-small",
]


def test_an_export_has_no_folder_names_and_no_earlier_table(tmp_path):
    run, kept = tmp_path / "audit", tmp_path / "kept"
    parameters = {"out_dir": "/home/Ann Lee/out/audit", "systems": {name: name for name in SYSTEMS}}
    manifest = {"format_version": 1, "notebook": "audit", "parameters": parameters}
    manifest["inputs"] = [{"value": "/home/Ann Lee/.cache/toy/test.en"}]
    write_json(run / "manifest.json", manifest | {"failure": f"{SYSTEMS[1]} is worse"})
    write_json(run / "metrics.json", {"bleu": dict.fromkeys(SYSTEMS, 1.5)})
    scores = pd.DataFrame({"system": SYSTEMS, "bleu": [1 / 3, 2, 3, 4, 5, None], "lines": 7})
    write_table(scores, run / "scores.csv")
    for name in ("gate.csv", "mine.csv"):
        write_table(scores.head(0), kept / name)

    export_stage(run, kept)

    assert not any("Lee" in path.read_text() for path in kept.iterdir())
    assert {path.stem for path in kept.iterdir()} == {"manifest", "metrics", "scores", "mine"}
    names = ["model", "model #2", "cmd:mt '--with=x.bin'", "py:mt.py:run", "train/model"]
    names.append(SYSTEMS[-1])
    pd.testing.assert_frame_equal(read_table(kept / "scores.csv"), scores.assign(system=names))
    assert list(read_json(kept / "metrics.json")["bleu"]) == names
    assert read_json(kept / "manifest.json")["failure"] == "model #2 is worse"
