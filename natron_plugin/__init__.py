"""The Natron node and its installer."""
