from typing import Any, Tuple

from .types import BatchReply, Failure


class MayflyError(Exception):
    """`status` is HTTP's: 0 without a reply, and 200 if the failure was inside one."""

    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(status, code, message)
        self.status = status
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return f"{self.message} ({self.code})"


class ApiError(MayflyError):
    """The daemon refused."""


class ConnectionError(MayflyError):
    """No whole reply: `no_daemon`, `unreachable`, `bad_certificate` or `cut_short`."""


class ActionError(MayflyError):
    """An action failed, or the batch was interrupted, after `index` actions had succeeded."""

    def __init__(self, failure: Failure, index: int, reply: BatchReply) -> None:
        super().__init__(200, failure["code"], failure["message"])
        self.index = index
        self.reply = reply

    def __reduce__(self) -> Tuple[Any, ...]:
        return ActionError, ({"code": self.code, "message": self.message}, self.index, self.reply)


def misuse(message: str) -> MayflyError:
    return MayflyError(0, "invalid_setting", message)
