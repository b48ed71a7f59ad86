"""The errors that are the caller's to mend. Any other exception is a fault of pacgym."""


class InputError(ValueError):
    """An option, file or argument that cannot be used. The message is one line."""


class UserCodeError(InputError):
    """A user's tester or prover misbehaved. It is never counted as a rejection."""
