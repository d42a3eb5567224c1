"""The one error that is shown to users without a traceback."""


class PaspError(Exception):
    """Its message names the cause and the remedy."""
