"""Sweeps over fairseq's own commands, their results, and reports of those."""
