"""The estimators against autograd's gradient of the objective, summed over every sentence."""

import pytest
import torch

from alphadm_fairseq.objective.weights import on_policy_weights, source_weights
from benchmarks.enumerable import Problem, relative_error

TAU = 0.5
PLAIN_TAU = {"tau": TAU, "tau_scale": "none"}
FIXED_LENGTH = Problem(words=4, length=3, max_length=4)
ANY_LENGTH = Problem(words=3, length=2, max_length=7)
WITH_EOS = Problem(words=3, length=2, max_length=4)


def near_reference(edits):
    return [(y, reward) for y, reward in FIXED_LENGTH.same_length() if reward >= -edits]


CASES = {
    "hamming": (FIXED_LENGTH, near_reference(2), {"weighting": "source", "max_edit_ratio": 0.7}),
    "payoff-hamming": (FIXED_LENGTH, FIXED_LENGTH.same_length(), {}),
    "payoff-edit": (ANY_LENGTH, ANY_LENGTH.scripts(), {}),
    "tilted": (FIXED_LENGTH, FIXED_LENGTH.same_length(), {}),
    "model": (WITH_EOS, WITH_EOS.everything(), {"reward": "hamming"}),
}


@pytest.mark.parametrize("alpha", [0, 0.3, 0.7])
@pytest.mark.parametrize("proposal", CASES)
def test_source_weighting_converges_as_k_grows(proposal, alpha):
    problem, support, flags = CASES[proposal]
    flags = {"proposal": proposal, "alpha": alpha, **PLAIN_TAU, **flags}
    exact = problem.limit(support, alpha, TAU)
    if proposal == "model":
        exact *= TAU / (1 - alpha)
    few, many = (
        relative_error(problem.estimate(2**16 // k, samples_per_source=k, **flags), exact)
        for k in (2, 2**12)
    )
    # Samples of p cover q poorly, so RAML is the noisiest for `model`.
    assert many < (0.1 if (proposal, alpha) == ("model", 0) else 0.04)
    needs_no_weights = alpha == 0 and proposal in ("payoff-hamming", "payoff-edit", "tilted")
    assert few < 0.04 if needs_no_weights else few > 2 * many


@pytest.mark.parametrize("proposal", ["payoff-hamming", "payoff-edit"])
def test_one_sample_from_the_payoff_distribution_is_raml(proposal):
    problem, support, _ = CASES[proposal]
    got = problem.estimate(2**16, proposal=proposal, **PLAIN_TAU)
    assert relative_error(got, problem.limit(support, 0, TAU)) < 0.02


def test_a_reward_other_than_the_proposals_own_is_weighted_in():
    flags = {"proposal": "payoff-edit", "reward": "hamming", "samples_per_source": 2**12}
    support = [(y, ANY_LENGTH.hamming_reward(y)) for y, _ in ANY_LENGTH.scripts()]
    got = ANY_LENGTH.estimate(16, **flags, tau=1, tau_scale="none")
    assert relative_error(got, ANY_LENGTH.limit(support, 0, 1)) < 0.04
    assert relative_error(got, ANY_LENGTH.limit(ANY_LENGTH.scripts(), 0, 1)) > 0.2


def reinforcement_learning(logp, reward, tau):
    """Minus the expected reward, less τ times the entropy."""
    return -logp.exp() @ (reward - tau * logp)


@pytest.mark.parametrize(("tau", "k"), [(0, 2), (TAU, 3)])
def test_alpha_one_is_unbiased_at_any_k(tau, k):
    flags = {"proposal": "model", "alpha": 1, "reward": "hamming", "samples_per_source": k}
    terms = WITH_EOS.terms(WITH_EOS.everything())
    exact = WITH_EOS.gradient(reinforcement_learning(*terms, tau))
    assert relative_error(WITH_EOS.estimate(2**15, tau=tau, **flags), exact) < 0.03


@pytest.mark.parametrize("flags", [{"max_edit_ratio": 1}, {"proposal": "tilted-token"}], ids=str)
def test_the_heuristics_stay_biased_but_point_downhill(flags):
    got = FIXED_LENGTH.estimate(2**15, alpha=0.7, **PLAIN_TAU, **flags)
    exact = FIXED_LENGTH.limit(FIXED_LENGTH.same_length(), 0.7, TAU)
    assert relative_error(got, exact) > 0.1
    assert got @ exact > 0


def divergence(logp, reward, alpha):
    """D_α(p ‖ q), as defined."""
    log_q = (reward / TAU).log_softmax(0)
    return (1 - (alpha * logp + (1 - alpha) * log_q).exp().sum()) / (alpha * (1 - alpha))


def our_gradient(logp, reward, alpha):
    """Our weights, with every sentence as one sample of a uniform proposal: K is then infinite."""
    detached = logp.detach()[None]
    weights = source_weights(detached, reward[None], 0 * detached, alpha=alpha, tau=TAU)
    return WITH_EOS.gradient(-weights.coefficients @ logp)


@pytest.mark.parametrize("alpha", [0.3, 0.7])
def test_the_limit_is_the_divergences_gradient_rescaled(alpha):
    logp, reward = WITH_EOS.terms(WITH_EOS.everything())
    assert logp.exp().sum().item() == pytest.approx(1)
    value = divergence(logp, reward, alpha)
    overlap = 1 - alpha * (1 - alpha) * value.item()
    expected = WITH_EOS.gradient(value) * (1 - alpha) / overlap
    torch.testing.assert_close(our_gradient(logp, reward, alpha), expected)


def test_the_ends_of_the_dial_are_raml_and_regularised_rl():
    logp, reward = WITH_EOS.terms(WITH_EOS.everything())
    raml = WITH_EOS.gradient(-(reward / TAU).softmax(0) @ logp)
    rl = WITH_EOS.gradient(reinforcement_learning(logp, reward, TAU))
    for gap in (1e-2, 1e-4, 1e-6):
        assert relative_error(our_gradient(logp, reward, gap), raml) < 20 * gap
        assert relative_error(our_gradient(logp, reward, 1 - gap) * TAU / gap, rl) < 20 * gap


def test_the_distance_from_kl_is_at_most_linear_in_one_minus_alpha():
    logp, reward = (x.detach() for x in WITH_EOS.terms(WITH_EOS.everything()))
    ratio = logp - (reward / TAU).log_softmax(0)
    kl = logp.exp() @ ratio
    # Taylor's theorem on exp(−(1−α) · ratio) gives this constant for all α in [0, 1).
    constant = logp.exp() @ (ratio.square() * (-ratio).exp().clamp(min=1)) / 2
    for alpha in (0.01, 0.3, 0.7, 0.99, 0.9999):
        assert 0 < kl - alpha * divergence(logp, reward, alpha) <= constant * (1 - alpha)


def test_on_policy_coefficients_are_continuous_at_alpha_one():
    torch.manual_seed(0)
    logp, reward = -9 * torch.rand(5, 4).double(), torch.rand(5, 4).double()
    near, at = (on_policy_weights(logp, reward, alpha=a, tau=0.01) for a in (1 - 1e-9, 1))
    torch.testing.assert_close(near.coefficients, at.coefficients, rtol=0, atol=1e-7)
    value = (reward - 0.01 * logp)[0]
    assert 4 * at.coefficients[0] == pytest.approx(value[0] - value[1:].mean())
