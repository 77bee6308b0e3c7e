"""Fine-tune a Hugging Face sequence-to-sequence model with the α-divergence loss.

Usage: python finetune.py Helsinki-NLP/opus-mt-de-en train.de train.en OUT
"""

import argparse
from pathlib import Path

import torch
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from alphadm_fairseq import AlphaDivergenceLoss, hamming_edits


def lines(path: Path) -> list[str]:
    return path.read_text("utf-8-sig").rstrip("\n").split("\n")


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    for name in ("sources", "targets", "out"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--lr", type=float, default=3e-5)
    args = parser.parse_args(argv)

    torch.manual_seed(1)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    tokenizer = AutoTokenizer.from_pretrained(args.model)
    model = AutoModelForSeq2SeqLM.from_pretrained(args.model).to(device).train()
    optimizer = torch.optim.AdamW(model.parameters(), args.lr)
    criterion = AlphaDivergenceLoss(alpha=0.4, label_smoothing=0.1)
    pairs = list(zip(lines(args.sources), lines(args.targets), strict=True))

    for epoch in range(1, args.epochs + 1):
        for sources, targets in torch.utils.data.DataLoader(pairs, 16, shuffle=True):
            batch = tokenizer(
                sources, text_target=targets, padding=True, truncation=True, return_tensors="pt"
            ).to(device)
            labels = batch["labels"].masked_fill(batch["labels"] == tokenizer.pad_token_id, -100)
            labels, reward = hamming_edits(labels, tokenizer.vocab_size, tokenizer.all_special_ids)
            # Given labels, the model makes the decoder's input. Dropout makes the passes differ.
            inputs = batch["input_ids"], batch["attention_mask"]
            logits, again = (model(*inputs, labels=labels).logits for _ in range(2))
            loss = criterion(logits, labels, reward, second_view=again)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        print(f"epoch {epoch}: loss {loss.item():.3f}")
    model.save_pretrained(args.out)
    tokenizer.save_pretrained(args.out)


if __name__ == "__main__":
    main()
