"""The exception for invalid input, as opposed to a bug in the program."""


class VabError(Exception):
    """An error that the user can fix. Its message names the cause and the remedy."""
