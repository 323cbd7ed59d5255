class Error(Exception):
    """The base of Lanecast's exceptions. By itself it is a bug in Lanecast."""


class ProgramError(Error, ValueError):
    """The source is wrong, or needs something that the device lacks."""


class DataError(Error, ValueError):
    """Shapes or types disagree, a read is out of range, or a tensor is too large."""


class UsageError(Error, TypeError, ValueError):
    """The call is wrong: a missing argument, an unknown name, a malformed selector."""


class DeviceError(Error, RuntimeError):
    """There is no such device, or it failed."""
