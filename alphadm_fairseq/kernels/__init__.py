"""The tensor work of a training step. Nothing here imports fairseq."""
