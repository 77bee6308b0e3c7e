"""A reward from a pretrained sentence encoder. It needs `pip install transformers`.

fairseq-train DATA --user-dir examples/neural_reward --criterion alpha_divergence \\
    --proposal model --reward similarity --anchor 0.05 --finetune-from-model CHECKPOINT ...
"""

from dataclasses import dataclass

import torch

from alphadm_fairseq import Reward, register_reward


@register_reward("similarity")
@dataclass
class Similarity(Reward):
    """The cosine between the mean vectors of a hypothesis and of its reference."""

    model: str = "sentence-transformers/all-MiniLM-L6-v2"  # --reward-model
    device: str = "cpu"  # --reward-device

    def __post_init__(self) -> None:
        from transformers import AutoModel, AutoTokenizer

        self._tokenizer = AutoTokenizer.from_pretrained(self.model)
        self._encoder = AutoModel.from_pretrained(self.model).to(self.device).eval()

    @torch.no_grad()
    def _embed(self, texts: list[str]) -> torch.Tensor:
        batch = self._tokenizer(texts, padding=True, truncation=True, return_tensors="pt")
        tokens, mask = (batch[name].to(self.device) for name in ("input_ids", "attention_mask"))
        return (self._encoder(tokens, mask).last_hidden_state * mask[..., None]).sum(1)

    def __call__(
        self, sources: list[str], hypotheses: list[str], references: list[str]
    ) -> list[float]:
        return torch.cosine_similarity(self._embed(hypotheses), self._embed(references)).tolist()
