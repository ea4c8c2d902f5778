"""The error that bad input raises."""


class InputError(ValueError):
    """A file or argument cannot be used. The message is one line and names the cause."""
