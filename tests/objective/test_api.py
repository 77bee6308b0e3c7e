"""The public loss, on plain tensors."""

import runpy
import sys

import pytest
import torch
from torch.nn.functional import cross_entropy

from alphadm_fairseq import AlphaDivergenceLoss, hamming_edits

from ..commands import ALPHADM, ROOT, SGD, TRANSFORMER, run
from ..in_process import draw, trainer_for
from ..toy import PAD

WITHOUT_FAIRSEQ = """
import sys, torch
sys.modules["fairseq"] = None
from alphadm_fairseq import AlphaDivergenceLoss

for options, logits, labels, reward, expected in torch.load(sys.argv[1]):
    first, *second = logits.requires_grad_()
    criterion = AlphaDivergenceLoss(0.3, 2.0, label_smoothing=0.1, **options)
    loss = criterion(first, labels, reward, *second)
    torch.testing.assert_close([loss, *torch.autograd.grad(loss, logits)], expected)
    print("equal")
"""


def test_it_equals_the_criterion_where_fairseq_cannot_be_imported(tiny_data, tmp_path):
    cases = []
    for flags, options in {
        "": {},
        "--sentence-avg --logp-norm none": {"reduction": "sentence_mean", "logp_norm": "none"},
        "--consistency 2 --consistency-alpha 0.3": {"consistency": 2, "consistency_alpha": 0.3},
    }.items():
        own = f"--alpha 0.3 --tau 2 --label-smoothing 0.1 --plain-path {flags}".split()
        trainer, seen = trainer_for(tiny_data, *ALPHADM, *TRANSFORMER, *SGD, *own), []
        layer = trainer.model.decoder.output_projection
        layer.register_forward_hook(lambda _, __, x, seen=seen: seen.append(x) or x.retain_grad())
        sample, drawn = draw(trainer, range(12))
        step = sample, trainer.model, trainer.criterion, trainer.optimizer, 0
        loss, size, _ = trainer.task.train_step(*step)
        logits, grad = (x.unflatten(0, (12, -1)).transpose(0, 1) for x in (seen[0], seen[0].grad))
        labels = drawn.tokens.masked_fill(drawn.tokens == PAD, -100)
        expected = [x.detach() / size.float() for x in (loss, grad)]
        cases.append((options, logits.detach(), labels, drawn.reward, expected))
    torch.save(cases, tmp_path / "cases.pt")
    output = run(sys.executable, "-c", WITHOUT_FAIRSEQ, tmp_path / "cases.pt").stdout
    assert output.count("equal") == 3


def test_at_alpha_zero_without_edits_it_is_torchs_cross_entropy():
    logits, labels = torch.randn(3, 4, 9), torch.randint(9, (3, 4))
    labels[0, 2:] = labels[1] = 7
    expected = cross_entropy(logits.mT, labels, ignore_index=7)
    torch.testing.assert_close(AlphaDivergenceLoss(0, ignore_index=7)(logits, labels), expected)


def test_edits_spare_padding_and_special_ids_and_are_counted():
    labels = torch.tensor([[5, 6, 7, 8, 9, 3, 4, 6, 2, 99, -100]]).repeat(500, 1)
    edited, reward = hamming_edits(
        labels, 10, [0, 2, 99], generator=torch.Generator().manual_seed(0)
    )
    changed = edited != labels
    assert torch.equal(reward, -changed.sum(1).float())
    assert set(reward.tolist()) == {0, -1, -2}
    assert not changed[:, 8:].any()
    assert set(edited[changed].tolist()) == {1, *range(3, 10)}


def test_wrong_arguments_are_named():
    with pytest.raises(ValueError, match="alpha must be at least 0 and below 1"):
        AlphaDivergenceLoss(1)
    with pytest.raises(ValueError, match="logp_norm must be one of length"):
        AlphaDivergenceLoss(logp_norm="mean")
    with pytest.raises(ValueError, match=r"but got \[\(2, 9, 3\)"):
        AlphaDivergenceLoss()(torch.zeros(2, 9, 3), torch.zeros(2, 3).long())


@pytest.fixture(scope="module")
def tiny_bart(tmp_path_factory):
    """A random model in Hugging Face's format, with a tokenizer for ten words."""
    import tokenizers
    import transformers

    words = ["<s>", "<pad>", "</s>", "<unk>", *"abcdefghij"]
    core = tokenizers.Tokenizer(tokenizers.models.WordLevel({x: i for i, x in enumerate(words)}))
    core.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    core.post_processor = tokenizers.processors.TemplateProcessing("$A </s>", None, [("</s>", 2)])
    names = dict(zip(("bos_token", "pad_token", "eos_token", "unk_token"), words, strict=False))
    sizes = {"layers": 1, "attention_heads": 2, "ffn_dim": 32}
    sizes = {f"{side}_{x}": y for side in ("encoder", "decoder") for x, y in sizes.items()}
    config = transformers.BartConfig(vocab_size=len(words), d_model=32, **sizes)
    folder = tmp_path_factory.mktemp("bart")
    torch.manual_seed(0)
    transformers.BartForConditionalGeneration(config).save_pretrained(folder)
    transformers.PreTrainedTokenizerFast(tokenizer_object=core, **names).save_pretrained(folder)
    return folder


def test_the_example_fine_tunes_a_hugging_face_model(tiny_bart, tmp_path):
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

    pairs = {"a b c d": "e f g h i", "j i": "b a"}
    for name, side in (("source", pairs), ("target", pairs.values())):
        (tmp_path / name).write_text("".join(f"{line}\n" for line in side) * 8)
    main = runpy.run_path(ROOT / "examples/pytorch/finetune.py")["main"]
    files = [str(tmp_path / name) for name in ("source", "target", "out")]
    main([str(tiny_bart), *files, "--epochs", "80", "--lr", "0.01"])
    model, tokenizer = (x.from_pretrained(files[2]) for x in (AutoModelForSeq2SeqLM, AutoTokenizer))
    found = model.generate(**tokenizer([*pairs], padding=True, return_tensors="pt"))
    assert tokenizer.batch_decode(found, skip_special_tokens=True) == [*pairs.values()]


def test_the_example_of_a_neural_reward_prefers_the_reference(tiny_bart):
    code = f"""
from examples.neural_reward import Similarity
same, other = Similarity({str(tiny_bart)!r})(["", ""], ["a b c", "h"], ["a b c", "a b c"])
assert abs(same - 1) < 1e-5 and other < 0.95
"""
    run(sys.executable, "-c", code, cwd=ROOT)
