"""Text as users write it and as a model sees it. Nothing here imports torch or fairseq."""
