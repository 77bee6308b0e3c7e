"""Stock fairseq under the start-up hook. Patches that need a whole run are in the other files."""

import os
import sys
import textwrap
from argparse import Namespace

import numpy
import pytest
import torch
from fairseq import checkpoint_utils, utils
from fairseq.data import data_utils

from ..commands import ROOT, run


def python(code, **options):
    return run(sys.executable, "-c", textwrap.dedent(code), **options).stdout


def test_the_hook_does_nothing_to_a_process_without_fairseq(tmp_path):
    code = """
        import sys
        print([m for m in sys.modules if m.startswith(("torch", "alphadm", "_alphadm", "fairseq"))])
    """
    assert python(code, cwd=tmp_path) == "['_alphadm_fairseq_startup']\n"


def test_stock_fairseq_imports_and_other_dataclasses_are_left_alone(tmp_path):
    code = """
        import dataclasses, sys
        decorator = dataclasses.dataclass
        import fairseq
        from fairseq.tasks import TASK_REGISTRY

        @dataclasses.dataclass
        class Theirs:
            x: int = 0

        assert dataclasses.dataclass is decorator and Theirs.__hash__ is None
        assert "raml_augmented_translation" not in TASK_REGISTRY
        import alphadm_fairseq
        assert "raml_augmented_translation" in TASK_REGISTRY
        print(sum("alphadm_fairseq.compat" in type(x).__module__ for x in sys.meta_path))
    """
    assert python(code, cwd=tmp_path).splitlines()[-1] == "1"


def test_the_package_loads_no_heavy_library_and_registers_when_fairseq_comes(tmp_path):
    code = """
        import sys
        import alphadm_fairseq
        assert not {"torch", "fairseq"} & sys.modules.keys()
        from alphadm_fairseq import AlphaDivergenceLoss, register_reward
        assert "fairseq" not in sys.modules
        from fairseq.tasks import TASK_REGISTRY
        print("raml_augmented_translation" in TASK_REGISTRY)
    """
    assert python(code, cwd=tmp_path).splitlines()[-1] == "True"


def test_hydra_train_which_imports_hydra_first(tiny_data, tmp_path):
    config = f"""
        common: {{user_dir: alphadm_fairseq, cpu: true, log_format: simple}}
        task: {{_name: raml_augmented_translation, data: {tiny_data}}}
        criterion: {{_name: alpha_divergence, alpha: 0.3}}
        model: {{_name: transformer, encoder: {{layers: 1}}, decoder: {{layers: 1}}}}
        optimizer: {{_name: adam}}
        lr_scheduler: {{_name: fixed}}
        dataset: {{batch_size: 8, num_workers: 0, disable_validation: true}}
        optimization: {{max_update: 1, lr: [0.001]}}
        checkpoint: {{no_save: true}}
        distributed_training: {{distributed_world_size: 1}}
    """
    (tmp_path / "run.yaml").write_text("# @package _group_" + textwrap.dedent(config))
    flags = ["--config-dir", tmp_path, "--config-name", "run"]
    output = run("fairseq-hydra-train", *flags, cwd=tmp_path).stdout
    assert "alpha 0.3" in output
    assert "done training" in output


@pytest.mark.parametrize(
    "spelling", ["alphadm_fairseq", "alphadm_fairseq/", "link/alphadm_fairseq"]
)
def test_user_dir_names_the_imported_package_from_any_folder(tmp_path, monkeypatch, spelling):
    (tmp_path / "link").symlink_to(ROOT)
    monkeypatch.chdir(tmp_path)
    utils.import_user_module(Namespace(user_dir=spelling))
    assert str(ROOT / "alphadm_fairseq") in utils.import_user_module.memo


def test_user_dir_still_refuses_a_missing_folder_and_a_second_package(tmp_path):
    with pytest.raises(FileNotFoundError):
        utils.import_user_module(Namespace(user_dir="no_such_package"))
    (tmp_path / "alphadm_fairseq").mkdir()
    with pytest.raises(ImportError, match="not globally unique"):
        utils.import_user_module(Namespace(user_dir=str(tmp_path / "alphadm_fairseq")))


@pytest.mark.skipif(torch.__version__ < "2.6", reason="torch loads any pickle before 2.6")
def test_weights_only_stays_on(tmp_path):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"model": Payload()}, tmp_path / "checkpoint.pt")
    with pytest.raises(RuntimeError, match="mkdir to load, which could run code"):
        checkpoint_utils.load_checkpoint_to_cpu(str(tmp_path / "checkpoint.pt"))
    assert not (tmp_path / "ran").exists()


def test_bucket_edges_are_lengths_that_occur():
    assert data_utils.get_buckets(numpy.array([1, 2, 4, 8, 16, 32]), 2).tolist() == [4, 32]
