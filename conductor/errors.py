"""The one error that users see."""


class ConductorError(Exception):
    """What went wrong, and in `hint` what to do next. Code 2 means that nothing was started."""

    def __init__(self, message: str, hint: str = "", code: int = 2) -> None:
        super().__init__(message)
        self.hint = hint
        self.code = code


def first_error(error: BaseException) -> BaseException:
    """Nurseries wrap what is raised in them."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error
