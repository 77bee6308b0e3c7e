"""A run's folder: starting, resuming, saving and exporting. docs/faults.md is its manual."""

import fairseq  # noqa: F401 (first, since that loads the plugin, which imports from here)
