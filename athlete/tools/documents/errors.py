"""Kept apart so that the child process imports nothing else of athlete's."""


class Refused(Exception):
    """Why a document cannot be read or written, in words that the model can pass on."""
