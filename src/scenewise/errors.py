"""The one exception that means "the input is at fault", as opposed to a bug."""


class InputError(ValueError):
    """A file, option or value that scenewise cannot use. The message is one line that names it and the cause."""
