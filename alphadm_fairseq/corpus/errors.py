"""The error that commands print as one line, without a traceback."""


class InputError(Exception):
    """A user's file or flag cannot be used. The message names it, and the remedy."""
