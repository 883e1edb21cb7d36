"""The node's implementation. It uses only the standard library and qtpy, on Python 3.9 and later.

Natron also adds this directory to `sys.path`, so module names must not collide with other PyPlugs'.
"""


class NodeError(Exception):
    """An error whose message is shown to the user verbatim."""
