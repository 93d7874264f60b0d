"""A stage that builds on others is checked before they run, as far as it can be."""

import pytest

from nmtlib.studies import bundled
from nmtlib.studies.checking import check_parameters


@pytest.fixture
def check(tmp_path):
    def check(notebook, **given):
        values = bundled.notebook_defaults(bundled.NOTEBOOKS / f"{notebook}.ipynb") | given
        values = {k: v.format(tmp_path) if isinstance(v, str) else v for k, v in values.items()}
        check_parameters(notebook, values | {"out_dir": tmp_path / "own"}, [tmp_path / "train"])

    return check


def test_a_mistake_shows_before_the_awaited_model_is_trained(check):
    with pytest.raises(ValueError, match="toy is English"):
        check("probe", encoders="{}/train/model", treebank="toy", lang="de")
    with pytest.raises(ValueError, match="has 8,000 lines"):
        files = {"train_src": "toy:train.en", "train_tgt": "toy:test.de", "dataset": None}
        check("train", warm_start="{}/train/model", valid_src="toy:valid.en", **files)


@pytest.mark.parametrize("is_stale", [False, True])
def test_what_needs_the_awaited_model_is_left_for_later(check, tmp_path, is_stale):
    if is_stale:
        (tmp_path / "train/model").mkdir(parents=True)
        (tmp_path / "train/model/nmtlib.json").write_text('{"format_version": 99}')
    held_out = {"held_out_source": "toy:valid.en", "held_out_reference": "toy:valid.de"}
    check("purity", system="{}/train/model", repair=True, **held_out)
    check("pat", baseline="{}/train/model", control="{}/train")
