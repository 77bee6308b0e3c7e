"""Prints how far each estimator's mean gradient is from the objective's, as in docs/method.md.

Usage: python -m benchmarks.bias
"""

from typing import Any

import torch

from .enumerable import Problem, relative_error

ALPHAS = (0.0, 0.3, 0.7)
TAU = 0.5
BATCH, SAMPLES = 128, 2**19


def _by_source(proposal: str, *counts: int, **flags: Any) -> dict[str, dict[str, Any]]:
    named = "".join(f" --{name.replace('_', '-')} {value}" for name, value in flags.items())
    return {
        f"`{proposal}{named}`, K = {count}": {"proposal": proposal, "samples_per_source": count}
        | flags
        for count in counts
    }


ESTIMATORS = {
    "`hamming` (the paper's)": {},
    "`hamming --max-edit-ratio 1`": {"max_edit_ratio": 1},
    "`hamming --max-edit-ratio 1 --logp-norm none`": {"max_edit_ratio": 1, "logp_norm": "none"},
    **_by_source("hamming", 4, 64, max_edit_ratio=1, weighting="source"),
    **_by_source("payoff-hamming", 4, 64),
    **_by_source("tilted", 4, 64),
    "`tilted-token`": {"proposal": "tilted-token"},
}


def bias(problem: Problem, alpha: float, flags: dict[str, Any]) -> float:
    batches = SAMPLES // BATCH // flags.get("samples_per_source", 1)
    settings = {"alpha": alpha, "tau": TAU, "tau_scale": "none", **flags}
    mean = torch.stack([problem.estimate(BATCH, seed, **settings) for seed in range(batches)])
    return relative_error(mean.mean(0), problem.limit(problem.same_length(), alpha, TAU))


def main() -> None:
    problem = Problem(words=4, length=4, max_length=5)
    print("| estimator |", *(f"α = {alpha:g} |" for alpha in ALPHAS))
    print("|---" * (len(ALPHAS) + 1) + "|")
    for name, flags in ESTIMATORS.items():
        print(f"| {name} |", *(f"{bias(problem, a, flags):.1%} |" for a in ALPHAS), flush=True)


if __name__ == "__main__":
    main()
