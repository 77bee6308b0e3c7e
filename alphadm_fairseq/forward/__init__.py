"""Running a fairseq model: on known targets for the loss, and word by word for samples."""

import fairseq  # noqa: F401 (first, since that loads the plugin, which imports from here)
