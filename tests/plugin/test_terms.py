"""Two views, a teacher and an anchor, against their papers' formulas on fairseq's own layers."""

import math
import re
import shutil

import pytest
import torch
from fairseq import checkpoint_utils
from fairseq.criterions.label_smoothed_cross_entropy import label_smoothed_nll_loss
from rapidfuzz.distance import Levenshtein
from torch.nn.functional import kl_div

from alphadm_fairseq.forward import views

from ..commands import ALPHADM, LSTM, MODELS, PROPOSALS, SGD, TRANSFORMER, logged, weights
from ..in_process import batch, draw, gradient, parse, trainer_for
from ..runs import RUN, train_here, trained, with_swapped_words
from ..toy import EOS, PAD

PATHS = pytest.mark.parametrize("path", [[], ["--plain-path"]], ids=["fused", "plain"])
EXACT = [*ALPHADM, *SGD, "--dropout", "0", "--lr", "0"]
RL = "--proposal model --reward hamming --tau 0.1".split()


def log_probs(model, sample, **inputs):
    return model.get_normalized_probs(model(**sample["net_input"] | inputs), log_probs=True)


def likelihood(view, sample):
    return label_smoothed_nll_loss(view, sample["target"], 0.1, ignore_index=PAD)[0]


def kl(log_p, log_q, sample):
    return kl_div(log_q, log_p, reduction="none", log_target=True)[sample["target"] != PAD].sum()


def assert_update_is(trainer, sample, formula, divisor):
    """`formula()` is the loss, summed over the batch."""
    log = trainer.train_step([sample])
    got = gradient(trainer).clone()
    trainer.zero_grad()
    (expected := formula() / divisor).backward()
    assert log["loss"] == pytest.approx(expected.item() / math.log(2), abs=2e-3)
    torch.testing.assert_close(got, gradient(trainer), rtol=1e-3, atol=2e-6)
    return log


def sharpened(trainer):
    """Untrained, a model predicts nearly the same whatever its input."""
    for name, parameter in trainer.model.named_parameters():
        parameter.data.mul_(1 if "transformer" in trainer.cfg.model.arch or "norm" in name else 6)
    return trainer


@PATHS
def test_r_drop(tiny_data, path):
    """Liang et al. 2021, equation 4. A fixed mask on the decoder's output stands for dropout."""
    trainer = trainer_for(
        tiny_data, *EXACT, *TRANSFORMER, *path, "--dropout", "1e-12", "--preset", "r-drop"
    )
    sample, model = batch(trainer, range(12)), trainer.model
    masks, now = 2 * torch.randint(2, (12, 2, 1, 16)), {}
    model.decoder.layers[-1].register_forward_hook(
        lambda _, __, out: (out[0] * now.get("mask", masks.flatten(0, 1)).transpose(0, 1), *out[1:])
    )

    def formula():
        p, q = (now.update(mask=mask) or log_probs(model, sample) for mask in masks.unbind(1))
        both = likelihood(p, sample) + likelihood(q, sample)
        return both + 5 / 2 * (kl(p, q, sample) + kl(q, p, sample))

    assert_update_is(trainer, sample, formula, 2 * sample["ntokens"])


@PATHS
@pytest.mark.parametrize("model", MODELS)
def test_simcut(tiny_data, monkeypatch, model, path):
    """Gao et al. 2022, equations 3 to 5."""
    flags = ["--preset", "simcut", "--view-noise", "0.3", "--left-pad-source"]  # on the right
    trainer = sharpened(trainer_for(tiny_data, *EXACT, *MODELS[model], *path, *flags))
    sample, model, noisy, drawn = batch(trainer, range(12)), trainer.model, views.noisy, []
    monkeypatch.setattr(views, "noisy", lambda *x: drawn.append(noisy(*x)) or drawn[-1])

    def formula():
        clean = log_probs(model, sample)
        for part, tokens in zip((model.encoder, model.decoder), drawn, strict=True):
            assert (tokens < 0).any()
            kept = tokens[..., None] >= 0
            part.embed_tokens.register_forward_hook(lambda _, __, out, kept=kept: out * kept)
        return likelihood(clean, sample) + 3 * kl(clean, log_probs(model, sample), sample)

    assert_update_is(trainer, sample, formula, sample["ntokens"])


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("proposal", [name for name in PROPOSALS if name != "model"])
def test_two_views_combine_with_every_fixed_target(tiny_data, model, proposal):
    flags = [*EXACT, *MODELS[model], *PROPOSALS[proposal]]
    noise = "--consistency 2 --view-noise 0.3 --view-noise-kind edit".split()
    same = "--consistency 2 --view-noise 1e-12".split()
    gradients = []
    for more in ([], same, noise, [*noise, "--plain-path"]):
        trainer = sharpened(trainer_for(tiny_data, *flags, *more))
        trainer.train_step([batch(trainer, range(9))])
        gradients.append(gradient(trainer))
    one, twice, fused, plain = gradients
    torch.testing.assert_close(twice, one, rtol=1e-3, atol=1e-5)
    torch.testing.assert_close(fused, plain, rtol=1e-3, atol=1e-5)
    assert (fused - one).norm() > 0.05 * one.norm()


@pytest.fixture
def start(once, tiny_data):
    return trained(once, tiny_data) / "checkpoint_last.pt"


def loaded(checkpoint, trainer):
    return checkpoint_utils.load_model_ensemble([str(checkpoint)], task=trainer.task)[0][0].eval()


@PATHS
@pytest.mark.parametrize("alpha", [0, 1])
def test_a_teacher_of_another_architecture(tiny_data, start, path, alpha):
    flags = ["--preset", "label-smoothing", "--teacher", start, "--teacher-weight", "2"]
    trainer = trainer_for(
        tiny_data, *EXACT, *TRANSFORMER, *path, *flags, "--consistency-alpha", alpha
    )
    sample = batch(trainer, range(12))
    teacher = log_probs(loaded(start, trainer), sample).detach()

    def formula():
        student = log_probs(trainer.model, sample)
        pair = (student, teacher) if alpha else (teacher, student)
        return likelihood(student, sample) + 2 * kl(*pair, sample)

    assert_update_is(trainer, sample, formula, sample["ntokens"])


def test_a_teacher_is_not_saved_and_a_changed_one_is_noticed(tiny_data, start, tmp_path):
    teacher, folder = shutil.copy(start, tmp_path / "teacher.pt"), tmp_path / "run"
    train_here(tiny_data, folder, *RUN, "--teacher", teacher, "--max-update", "1")
    state = torch.load(folder / "checkpoint_last.pt")
    assert state["criterion"] is None
    assert state["model"].keys() == torch.load(start)["model"].keys()
    train_here(tiny_data, folder, *RUN, "--teacher", start, "--max-update", "2")  # only moved
    shutil.copy(start.with_name("checkpoint1.pt"), teacher)
    with pytest.raises(RuntimeError, match=r"other flags \(--teacher \w+ -> \w+\)"):
        train_here(tiny_data, folder, *RUN, "--teacher", teacher, "--max-update", "3")
    other = with_swapped_words(tiny_data, tmp_path / "other")
    with pytest.raises(RuntimeError, match=r"teacher\.pt was trained with other dictionaries"):
        train_here(other, tmp_path / "new", *RUN, "--teacher", teacher, "--max-update", "1")


def test_validation_bleu_is_the_students(tiny_data, start):
    trainer = trainer_for(tiny_data, *EXACT, *TRANSFORMER, "--teacher", start, "--eval-bleu")
    trainer.train_step([batch(trainer, range(4))])
    assert trainer.task.sequence_generator.model.single_model is trainer.model


@PATHS
def test_an_anchor_and_the_references_likelihood(tiny_data, start, path):
    flags = [*RL, "--anchor", "0.3", "--likelihood-weight", "0.2", "--finetune-from-model", start]
    trainer = trainer_for(tiny_data, *EXACT, *LSTM, *path, *flags, "--left-pad-target")
    sample, drawn = draw(trainer, range(6))
    inputs = {name: x.repeat_interleave(4, 0) for name, x in sample["net_input"].items()}

    def logp(model, tokens, mask):
        previous = torch.nn.functional.pad(tokens[:, :-1], (1, 0), value=EOS)
        table = log_probs(model, {"net_input": inputs}, prev_output_tokens=previous)
        return (table.gather(2, tokens[..., None])[..., 0] * mask).sum(1).view(6, 4)

    def formula():
        own, first = (
            logp(x, drawn.tokens, drawn.mask) for x in (trainer.model, loaded(start, trainer))
        )
        value = (drawn.reward.view(6, 4) - 0.1 * own - 0.3 * (own - first)).detach()
        advantage = value - (value.sum(1, keepdim=True) - value) / 3
        rows = [row[row != PAD] for row in sample["target"].repeat_interleave(4, 0)]
        references = torch.nn.utils.rnn.pad_sequence(rows, True, PAD)
        reference = logp(trainer.model, references, references != PAD)[:, 0]
        return -(advantage * own).mean(1).sum() - 0.2 * reference.sum()

    log = assert_update_is(trainer, sample, formula, sample["ntokens"])
    assert log["reward"] == pytest.approx(drawn.reward.mean().item(), abs=1e-3)


def test_validation_shows_the_reward_and_length_of_greedy_translations(tiny_data, tmp_path):
    flags = [*EXACT, *LSTM, "--optimizer", "adam"]
    train_here(tiny_data, tmp_path, *flags, "--lr", "0.05", "--max-epoch", "4")
    trainer = trainer_for(tiny_data, *flags, *RL, "--reward", "edit")
    trainer.model.load_state_dict(torch.load(tmp_path / "checkpoint_last.pt")["model"])
    sample = batch(trainer, range(8))
    log = trainer.valid_step(sample)

    truths = [row[: row.index(EOS)] for row in sample["target"].tolist()]
    limits = [2 * len(truth) + 10 for truth in truths]
    words = torch.full((8, 1), EOS)
    for _ in range(max(limits)):
        table = log_probs(trainer.model, sample, prev_output_tokens=words)
        words = torch.cat([words, table[:, -1:].argmax(2)], 1)
    rows = ([*row[1 : limit + 1], EOS] for row, limit in zip(words.tolist(), limits, strict=True))
    found = [row[: row.index(EOS)] for row in rows]
    assert log["reward"] == pytest.approx(-sum(map(Levenshtein.distance, found, truths)) / 8)
    ratio = sum(map(len, found)) / sum(map(len, truths))
    assert log["length_ratio"] == pytest.approx(ratio, abs=1e-3)


@pytest.mark.parametrize("term", ["views", "anchor"])
def test_a_resume_is_exact(tiny_data, start, tmp_path, term):
    flags = [*RUN, "--consistency", "2", "--view-noise", "0.1", "--teacher", start]
    if term == "anchor":
        flags = [*RUN, *RL, "--anchor", "0.1", "--finetune-from-model", start]
    train_here(tiny_data, tmp_path / "unbroken", *flags, "--max-update", "4")
    for updates in (2, 4):
        log = train_here(tiny_data, tmp_path / "resumed", *flags, "--max-update", updates)
    assert ("length_ratio" in logged(log, "valid")[0]) == (term == "anchor")
    unbroken, resumed = (
        weights(tmp_path / x / "checkpoint_last.pt") for x in ("unbroken", "resumed")
    )
    assert torch.equal(unbroken, resumed)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--proposal model --consistency 1", "--consistency is for targets that are to be learnt"),
        ("--proposal model --preset r-drop", "--consistency is for targets"),
        ("--anchor 0.1", "--anchor is for reinforcement learning"),
        ("--proposal model --anchor 0.1", "name that with --finetune-from-model"),
        ("--consistency-alpha 1", "has no meaning without --consistency or --teacher"),
        ("--consistency 1 --dropout 0", "the two views of --consistency are the same"),
        ("--consistency 1 --consistency-alpha 2", "--consistency-alpha must be 0, 1, or between"),
        ("--teacher nobody.pt", "--teacher nobody.pt is not a file"),
        ('--reward-options {"x":1}', "--reward-x is no flag of --reward hamming"),
    ],
)
def test_a_combination_without_meaning_is_rejected(tiny_data, capsys, flags, message):
    with pytest.raises(SystemExit):
        parse(tiny_data, *ALPHADM, *LSTM, *SGD, *flags.split())
    assert re.search(re.escape(message), capsys.readouterr().err)
