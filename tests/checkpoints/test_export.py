"""`alphadm export`. tests/system/test_faults.py shows that its result needs no plugin."""

import pytest
import torch
from fairseq import checkpoint_utils
from fairseq.models import BaseFairseqModel

from ..commands import ALPHADM, MODELS, SGD, weights
from ..corpora import alphadm, contents, error_line, lines
from ..in_process import trainer_for
from ..runs import RUN, STOCK, editing, train_here, trained, with_swapped_words

OTHERS = {
    "fconv": """--arch fconv --encoder-embed-dim 8 --encoder-layers [(8,3)]*2
        --decoder-embed-dim 8 --decoder-layers [(8,3)] --decoder-out-embed-dim 8""".split(),
    "learned, tied, pre-norm": [
        *MODELS["transformer"],
        *"--arch transformer_iwslt_de_en --share-decoder-input-output-embed".split(),
        *"--decoder-learned-pos --encoder-normalize-before --activation-fn gelu".split(),
    ],
}


@pytest.fixture
def checkpoint(once, tiny_data):
    return trained(once, tiny_data) / "checkpoint_best.pt"


def search(path, data):
    """Each test sentence's best translation and its score, through from_pretrained."""
    model = BaseFairseqModel.from_pretrained(str(path.parent), path.name, str(data)).eval()
    sources = [model.encode(line) for line in lines(data.parent / "text" / "test.de")[:4]]
    found = model.generate(sources, beam=5, max_len_b=4)
    return [(model.decode(best["tokens"]), best["score"].item()) for best, *_ in found]


@pytest.mark.parametrize("model", [*MODELS, *OTHERS])
def test_an_export_translates_identically(tiny_data, tmp_path, model):
    trainer = trainer_for(tiny_data, *ALPHADM, *SGD, *(MODELS | OTHERS)[model])
    trainer.cfg.bpe = trainer.cfg.tokenizer = None
    trainer.consolidate_optimizer()
    trainer.save_checkpoint(str(tmp_path / "checkpoint.pt"), {})
    alphadm("export", tmp_path / "checkpoint.pt", tmp_path / "new" / "model.pt")
    expected = search(tmp_path / "checkpoint.pt", tiny_data)
    assert search(tmp_path / "new" / "model.pt", tiny_data) == expected


def test_an_export_is_plain_data_without_the_optimizer_or_paths(checkpoint, tiny_data, tmp_path):
    out = tmp_path / "model.pt"
    alphadm("export", checkpoint, out)
    assert torch.serialization.get_unsafe_globals_in_checkpoint(out) == []
    assert b"argparse" in checkpoint.read_bytes()
    for gone in (b"argparse", b"momentum_buffer", b"raml_aug", bytes(tmp_path.parent.parent)):
        assert gone not in out.read_bytes()
    other = with_swapped_words(tiny_data, tmp_path / "other")
    with pytest.raises(RuntimeError, match=r"model\.pt was trained with other dictionaries"):
        checkpoint_utils.load_model_ensemble([str(out)], {"data": str(other)})

    alphadm("export", out, tmp_path / "again.pt")
    flags = ["--finetune-from-model", tmp_path / "again.pt", "--max-update", "1", "--lr", "0"]
    for name, task in {"ours": RUN, "stock": STOCK}.items():
        train_here(tiny_data, tmp_path / name, *task, *flags)
        alphadm("export", tmp_path / name / "checkpoint_last.pt", out, "--overwrite")
        assert torch.equal(weights(out), weights(checkpoint))


def test_bad_input_is_refused_by_name_and_nothing_is_lost(checkpoint, tmp_path):
    (tmp_path / "cut.pt").write_bytes(checkpoint.read_bytes()[:-1])
    torch.save({"weights": torch.ones(1)}, tmp_path / "foreign.pt")
    with editing(checkpoint, tmp_path / "nan.pt") as state:
        state["model"]["decoder.fc_out.bias"][0] = torch.inf
    with editing(checkpoint, tmp_path / "arch.pt") as state:
        state["cfg"]["model"]._name = "theirs"
    with editing(checkpoint, tmp_path / "task.pt") as state:
        state["cfg"]["task"], state["task_state"] = {"_name": "language_modeling"}, {}
    before = contents(tmp_path)
    for name, message in {
        "none.pt": "is not a file",
        "cut.pt": "is not an intact checkpoint (cut short",
        "foreign.pt": "is not an intact checkpoint (fairseq did not write it",
        "nan.pt": "is not an intact checkpoint (decoder.fc_out.bias is not finite",
        "arch.pt": "has --arch theirs",
        "task.pt": "is not of fairseq 0.12's translation task",
    }.items():
        assert f"{name} {message}" in error_line("export", tmp_path / name, tmp_path / "out.pt")
    assert "is not an export" in error_line("export", checkpoint, tmp_path, "--overwrite")
    assert "give --overwrite" in error_line("export", checkpoint, tmp_path / "cut.pt")
    assert "itself" in error_line(
        "export", tmp_path / "arch.pt", tmp_path / "arch.pt", "--overwrite"
    )
    assert contents(tmp_path) == before
