"""Runs that survive faults; docs/faults.md says what a user sees of it."""

from .task import DurableTask

__all__ = ["DurableTask"]
