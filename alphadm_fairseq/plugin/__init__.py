"""fairseq's registries and hooks, and nothing else. Importing this package fills them."""

import fairseq  # noqa: F401 (first, since that would import this package again)

from . import architecture, command_line, criterion, schedule, scoring, task  # noqa: F401
