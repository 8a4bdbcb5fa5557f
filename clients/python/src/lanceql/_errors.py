"""The exceptions that talking to a server raises."""

from collections.abc import Mapping, Sequence
from typing import Any


class Error(Exception):
    """A request failed.

    `code` is the server's (such as BAD_INPUT, NOT_FOUND or GONE), or UNAVAILABLE when it could not be
    reached or broke off. `errors` holds all the GraphQL errors of the response, if there was one.
    """

    def __init__(self, message: str, code: str = "UNAVAILABLE", errors: Sequence[Mapping[str, Any]] = ()) -> None:
        super().__init__(message)
        self.code = code
        self.errors = list(errors)

    def __str__(self) -> str:
        return f"{self.code}: {self.args[0]}"


def from_graphql(errors: Sequence[Mapping[str, Any]]) -> Error:
    more = f" (and {len(errors) - 1} more)" if len(errors) > 1 else ""
    return Error(f"{errors[0]['message']}{more}", errors[0].get("extensions", {}).get("code", "INTERNAL"), errors)


class UDFError(Error):
    """A UDF raised (UDF_FAILED), or returned what its column cannot hold (BAD_INPUT).

    `row` is the row's offset in the version that was read, or the first of its batch. `traceback` is the UDF's own,
    which would otherwise stay in the worker's process.
    """

    def __init__(self, message: str, code: str, column: str = "", row: int = 0, traceback: str = "") -> None:
        super().__init__(message, code)
        self.column, self.row, self.traceback = column, row, traceback

    def __reduce__(self) -> tuple[Any, ...]:
        return UDFError, (self.args[0], self.code, self.column, self.row, self.traceback)
