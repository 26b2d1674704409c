"""The errors that skysift raises on purpose. Each carries one line for the user to read."""


class SkysiftError(Exception):
    """Work that cannot be done, for a reason that the message gives in one line."""


class InputError(SkysiftError):
    """An input or a setting that cannot be used. The message gives the cause and the remedy."""
