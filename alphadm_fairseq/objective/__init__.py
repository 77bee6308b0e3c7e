"""The mathematics: tensors in, tensors out. Nothing here imports fairseq."""
