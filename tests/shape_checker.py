"""beartype for jaxtyping's import hook, which wraps methods singly and so cannot resolve `Self`."""

from beartype import BeartypeConf, beartype


def check(function):
    hints = function.__annotations__
    function.__annotations__ = {
        name: hint for name, hint in hints.items() if "Self" not in repr(hint)
    }
    return beartype(function, conf=BeartypeConf(is_pep484_tower=True))
