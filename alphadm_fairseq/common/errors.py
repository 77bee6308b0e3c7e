"""The one error for what a user can put right, and the one line that reports it."""


class UserError(RuntimeError):
    """The message names the file, line or flag at fault, and the remedy."""

    def line(self, program: str) -> str:
        return f"{program}: error: {self}"


def require(condition: object, message: str) -> None:
    if not condition:
        raise UserError(message)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")
