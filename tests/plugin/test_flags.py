"""Flags are checked while they are parsed. The data folder here does not exist."""

import logging

import pytest
from fairseq import tasks

from ..commands import ALPHADM, LSTM, PLUGIN, SGD
from ..in_process import config, parse

REFUSED = [
    ("--alpha -0.1", "--alpha"),
    ("--alpha 1.1", "--alpha"),
    ("--alpha nan", "--alpha"),
    ("--alpha 1", "--alpha 1"),
    ("--alpha-anneal-step -0.03", "--alpha-anneal-step"),
    ("--alpha-anneal-step nan", "--alpha-anneal-step"),
    ("--tau -1", "--tau"),
    ("--tau 0", "--tau"),
    ("--tau inf", "--tau"),
    ("--tau nan", "--tau"),
    ("--max-edit-ratio -0.1", "--max-edit-ratio"),
    ("--max-edit-ratio 1.5", "--max-edit-ratio"),
    ("--max-edit-ratio nan", "--max-edit-ratio"),
    ("--samples-per-source 0", "--samples-per-source"),
    ("--samples-per-source 2 --max-edit-ratio 0", "--samples-per-source"),
    ("--label-smoothing 1", "--label-smoothing"),
    ("--label-smoothing nan", "--label-smoothing"),
    ("--logp-norm tokens", "--logp-norm must be one of length, width, none"),
    ("--proposal haming", "--proposal must be one of hamming"),
    ("--reward comet", "--reward must be one of hamming, edit, bleu"),
    ("--reward-subwords none", "--reward-subwords has no meaning with --reward hamming"),
    ("--tau-scale words", "--tau-scale"),
    ("--weighting source --samples-per-source 1", "--samples-per-source 2 or more"),
    ("--weighting source --logp-norm none", "--logp-norm has no meaning with --weighting source"),
    ("--edit-rate 0.1", "--edit-rate has no meaning with --proposal hamming"),
    ("--proposal payoff-hamming --weighting batch", "--weighting must be source"),
    ("--proposal payoff-hamming --alpha 0.4 --samples-per-source 1", "--samples-per-source"),
    ("--proposal payoff-edit --max-edit-ratio 0.2", "--max-edit-ratio has no meaning"),
    ("--proposal tilted --alpha 1", "--alpha 1"),
    ("--proposal tilted --reward bleu", "--reward"),
    ("--proposal tilted --edit-rate 0.1 --tau 1", "--tau has no meaning with --edit-rate"),
    ("--proposal tilted --edit-rate 1", "--edit-rate"),
    ("--proposal tilted-token --samples-per-source 2", "--samples-per-source"),
    ("--proposal tilted-token --weighting batch", "--weighting"),
    ("--proposal model --samples-per-source 1", "--samples-per-source"),
    ("--proposal model --alpha 0.9 --tau 0", "--tau 0"),
    ("--proposal model --tau 0 --alpha-anneal-step 0.1", "--tau 0"),
    ("--proposal model --label-smoothing 0.1", "--label-smoothing"),
    ("--proposal model --max-sample-ratio 0.5", "--max-sample-ratio"),
    ("--task translation_lev", "--task raml_augmented_translation"),
    ("--criterion cross_entropy", "--criterion alpha_divergence"),
    ("--ddp-backend fully_sharded", "--ddp-backend"),
    ("--lr-scheduler dev_decay --lr 0.001", "--lr-floor 0.0001"),
    ("--lr-scheduler dev_decay --lr 1,0.5", "one --lr"),
    ("--lr-scheduler dev_decay --lr-floor nan", "--lr-floor"),
    ("--lr-scheduler dev_decay --lr-shrink 2", "--lr-shrink"),
]


@pytest.mark.parametrize(("flags", "named"), REFUSED)
def test_a_mistake_gets_one_line_that_names_the_flag(capsys, flags, named):
    with pytest.raises(SystemExit) as stopped:
        parse("no-such-data", *ALPHADM, *LSTM, *flags.split())
    assert stopped.value.code == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert named in line


@pytest.mark.parametrize("arch", ["transformer_lm", "cmlm_transformer", "multilingual_transformer"])
def test_a_model_without_a_likelihood_is_rejected(capsys, arch):
    with pytest.raises(SystemExit):
        parse("no-such-data", *ALPHADM, "--arch", arch)
    assert f"--arch {arch} does not translate one source" in capsys.readouterr().err


@pytest.mark.parametrize("given", [[], ["--task", "translation"]], ids=str)
def test_the_criterion_alone_selects_our_task_with_its_flags(caplog, given):
    caplog.set_level(logging.INFO)
    flags = ["--criterion", "alpha_divergence", "--max-edit-ratio", "0.5", "--eval-bleu"]
    task = config(parse("data", *PLUGIN, *LSTM, *SGD, *flags, *given)).task
    assert (task._name, task.data) == ("raml_augmented_translation", "data")
    assert (task.max_edit_ratio, task.eval_bleu) == (0.5, True)
    assert "using --task raml_augmented_translation" in caplog.text


@pytest.mark.parametrize(
    ("task", "criterion", "named"),
    [
        ("translation", "alpha_divergence", "--task raml_augmented_translation"),
        ("raml_augmented_translation", "cross_entropy", "--criterion alpha_divergence"),
    ],
)
def test_configs_that_skip_the_parser_are_checked_too(tiny_data, task, criterion, named):
    args = parse(tiny_data, *ALPHADM, *LSTM, *SGD)
    args.task, args.criterion = task, criterion
    cfg = config(args)
    with pytest.raises(RuntimeError, match=named):
        tasks.setup_task(cfg.task).build_criterion(cfg.criterion)
