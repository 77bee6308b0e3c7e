"""Makes fairseq's mixed-precision optimizers step at the rate that was asked for."""

from typing import Any

from ..common.patching import patch


def unscale_once(amp_optimizer: Any) -> None:
    """--amp unscales torch's optimizer, and then steps fairseq's wrapper of it.

    The scaler takes those for two optimizers, and divides by the loss scale a second time.
    """

    def step(self: Any) -> None:
        self.scaler.step(self.optimizer)
        self.scaler.update()

    amp_optimizer.AMPOptimizer.step = step


def keep_divisor_in_full_precision(fp16_optimizer: Any) -> None:
    """--memory-efficient-fp16 multiplies half gradients by 1 / (sample size · loss scale).

    On a GPU, a factor that is a tensor is first rounded to half, where it may be 0. A number is
    not. The sample size is a tensor with our criterion, and with any on several workers.
    """

    @patch(fp16_optimizer.MemoryEfficientFP16Optimizer, "multiply_grads")
    def _(original: Any, self: Any, c: Any) -> None:
        original(self, float(c))
