"""The text of the server's mutations."""

from collections.abc import Iterable

# The server is silent while it writes a fragment's data file, which may hold gigabytes.
LEAST_TIMEOUT = 3600.0
# Those that do no harm if they arrive twice.
REPEATABLE = {"startBackfill", "stagedRows", "stageValues"}
PAUSES_WHEN_BUSY = (0.2, 1.0, 3.0)

_ARGUMENTS = {
    **dict.fromkeys(("name", "table", "column", "formatVersion"), "String!"),
    "stableRowIds": "Boolean!",
    "columns": "[String!]!",
    "backfill": "ID!",
    "fragmentId": "Long!",
}
_SELECTIONS = {"startBackfill": "{ id version }", "stagedRows": "", "stageValues": ""}


def document(mutation: str, arguments: Iterable[str]) -> str:
    declared = ", ".join(f"${name}: {_ARGUMENTS[name]}" for name in arguments)
    passed = ", ".join(f"{name}: ${name}" for name in arguments)
    return f"mutation({declared}) {{ {mutation}({passed}) {_SELECTIONS.get(mutation, '{ table version }')} }}"
