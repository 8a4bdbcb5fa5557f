"""The one exception that talking to a server raises."""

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
