"""Thin adapters between fairseq and the objective. Importing them registers them."""

from . import architecture, criterion, schedule, task  # noqa: F401
