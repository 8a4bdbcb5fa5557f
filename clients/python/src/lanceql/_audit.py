"""What is in a table, and how it got there: groups, statistics, history and health."""

import json
import re
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from lanceql._errors import Error
from lanceql._rows import Columns, _Rows
from lanceql._values import from_json
from lanceql._version import Filter, names

if TYPE_CHECKING:
    import pandas as pd

_CONDITIONS = "where: $where, filter: $filter"
_STATISTICS = ["count", "nullCount", "distinctCount", "min", "max", "mean", "sum", "exact"]
_VERSION = ["version", "createdAt", "operation", "rowCount"]
_ROW_CHANGES = ["addedRowCount", "removedRowCount", "updatedRowCount"]
_COLUMN_CHANGES = ["addedColumns", "removedColumns", "rewrittenColumns"]
_FINDING = ["severity", "code", "message", "caveat", "evidence"]
_DISK_USAGE = (
    "totalBytes dataFileBytes sideFileBytes indexBytes metadataBytes otherBytes sideFileCount unreferencedBytes"
)
# Working out a version's changes can take a scan, and a query has only so long.
_VERSIONS_PER_QUERY = 10


def _snake_case(name: str) -> str:
    return re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", name)


def _frame(records: Sequence[Mapping[str, Any]], fields: Iterable[str], **types: str) -> "pd.DataFrame":
    """`types` has the dtypes that pandas would get wrong, by field."""
    import pandas as pd  # an optional dependency

    series = {field: pd.Series([record.get(field) for record in records], dtype=types.get(field)) for field in fields}
    return pd.DataFrame(series).rename(columns=_snake_case)


def _cells(values: Iterable[Any], kind: pa.DataType) -> "pd.Series":
    """Beside a null, pandas would round large integers, and lose the difference from NaN."""
    import pandas as pd

    cells = [from_json(value, kind) for value in values]
    return pd.Series(cells, dtype=object if None in cells else None)


class _Audit(_Rows):
    def _types(self, expressions: Sequence[str]) -> dict[str, pa.DataType]:
        """The Arrow types of columns and expressions, which their values in JSON do not tell."""
        numbered = {f"#{number}": expression for number, expression in enumerate(expressions)}
        return dict(zip(expressions, self.scanner(numbered).schema.types, strict=True)) if expressions else {}

    def aggregate(
        self,
        group_by: Columns = (),
        *,
        sum: Sequence[str] = (),
        mean: Sequence[str] = (),
        min: Sequence[str] = (),
        max: Sequence[str] = (),
        where: str | None = None,
        filter: Filter | None = None,
        min_count: int | None = None,
        limit: int | None = None,
    ) -> "pd.DataFrame":
        """A row for each group, largest first: its key, `count`, and figures such as `mean(width)`.

        Keys and figures take columns or SQL expressions. `min_count=2` finds duplicates. A server gives at most a
        page of groups; `attrs["group_count"]` says how many there are, and without `limit` a cut is warned of.
        """
        import pandas as pd

        keys = dict(group_by) if isinstance(group_by, Mapping) else {key: key for key in names(group_by) or ()}
        asked = {"sum": sum, "mean": mean, "min": min, "max": max}
        figures = [(figure, column) for figure, columns in asked.items() for column in names(columns) or ()]
        # A JSON string is a GraphQL string too.
        fields = (f"f{i}: {name}(column: {json.dumps(of, ensure_ascii=False)})" for i, (name, of) in enumerate(figures))
        arguments = f"groupBy: $groupBy, minCount: $minCount, first: $first, {_CONDITIONS}"
        found = self._ask(
            f"aggregate({arguments}) {{ groupCount groups {{ key count {' '.join(fields)} }} }}",
            groupBy=list(keys.values()),
            minCount=min_count,
            first=self._server["maxPageSize"] if limit is None else limit,
            where=where,
            filter=filter,
        )
        groups, total = found["groups"], found["groupCount"]
        types = self._types([*keys.values(), *(column for figure, column in figures if figure in ("min", "max"))])
        series = [
            _cells((group["key"][i] for group in groups), types[key]).rename(name)
            for i, (name, key) in enumerate(keys.items())
        ]
        series.append(pd.Series([group["count"] for group in groups], dtype="int64", name="count"))
        for i, (figure, column) in enumerate(figures):
            values = [group[f"f{i}"] for group in groups]
            cells = _cells(values, types[column]) if figure in ("min", "max") else pd.Series(values, dtype="float64")
            series.append(cells.rename(f"{figure}({column})"))
        if limit is None and total > len(groups):
            warnings.warn(f"these are the largest {len(groups):,} of {total:,} groups", stacklevel=2)
        frame = pd.concat(series, axis="columns")
        frame.attrs["group_count"] = total
        return frame

    def _statistics(self, column: str, fields: str, **variables: Any) -> dict[str, Any]:
        selection = f"column(path: $column) {{ type statistics({_CONDITIONS}) {{ {fields} }} }}"
        found = self._ask(selection, column=column, **variables)
        return {"column": column, "type": found["type"], **found["statistics"]}

    def statistics(
        self, columns: Sequence[str] | None = None, *, where: str | None = None, filter: Filter | None = None
    ) -> "pd.DataFrame":
        """A row for each column, which costs a scan of it. Blobs and binary are described by their sizes."""
        paths = [column.name for column in self.columns] if columns is None else names(columns) or []
        records = [self._statistics(path, " ".join(_STATISTICS), where=where, filter=filter) for path in paths]
        types = self._types(paths)
        for record in records:
            record |= {end: from_json(record[end], types[record["column"]]) for end in ("min", "max")}
        dtypes = {"min": "object", "max": "object", "mean": "float64", "sum": "float64", "distinctCount": "Int64"}
        return _frame(records, ["column", "type", *_STATISTICS], **dtypes).set_index("column")

    def histogram(
        self, column: str, bins: int = 20, *, where: str | None = None, filter: Filter | None = None
    ) -> "pd.DataFrame":
        """A row for each bin: `from`, `to` and `count`."""
        fields = "histogram(bins: $bins) { from to count }"
        found = self._statistics(column, fields, bins=bins, where=where, filter=filter)["histogram"] or []
        kind = self._types([column])[column]
        edges = {end: _cells((entry[end] for entry in found), kind) for end in ("from", "to")}
        return _frame(found, ["from", "to", "count"]).assign(**edges)

    def labels(self, column: str) -> list[str] | None:
        """The names of a column's integers, if it is a ClassLabel of Hugging Face's."""
        labels: list[str] | None = self._ask("column(path: $column) { labels }", column=column)["labels"]
        return labels

    def versions(self, limit: int = 100, *, changes: bool = True) -> "pd.DataFrame":
        """This version and those before it, newest first, with the rows and columns that each changed.

        The changes of a version are missing if the one before it was cleaned up.
        """
        import pandas as pd

        changed = _ROW_CHANGES + _COLUMN_CHANGES if changes else []
        fields = " ".join(_VERSION) + (f" changes {{ {' '.join(changed)} }}" if changes else "")
        step = min(self._server["maxPageSize"], _VERSIONS_PER_QUERY if changes else limit)
        records: list[dict[str, Any]] = []
        while len(records) < limit:
            before = records[-1]["version"] if records else self.version + 1
            first = min(step, limit - len(records))
            page = self._ask(f"versions(first: $first, before: $before) {{ {fields} }}", first=first, before=before)
            records += [version | (version.get("changes") or {}) for version in page]
            if len(page) < first:
                break
        frame = _frame(records, _VERSION + changed, **dict.fromkeys(["rowCount", *_ROW_CHANGES], "Int64"))
        return frame.assign(created_at=pd.to_datetime(frame["created_at"], utc=True, format="ISO8601"))

    def written_rows(self, columns: Columns | None = None, *, limit: int = 50) -> "pd.DataFrame":
        """The first rows that this version added or updated."""
        return self._changed_rows("writtenRows", columns, limit)

    def replaced_rows(self, columns: Columns | None = None, *, limit: int = 50) -> "pd.DataFrame":
        """The first rows that this version removed or updated, as they were."""
        return self._changed_rows("replacedRows", columns, limit)

    def _changed_rows(self, field: str, columns: Columns | None, limit: int) -> "pd.DataFrame":
        selection = (
            f"versions(first: 1, before: $before) {{ changes {{ {field}(first: $first) {{ version offset }} }} }}"
        )
        (version,) = self._ask(selection, before=self.version + 1, first=limit)
        if version["changes"] is None:
            raise Error(f"the version before {self.version} was cleaned up, so its changes are unknown", "GONE")
        rows = version["changes"][field]
        at = {"name": self.name, "branch": self.branch, "version": rows[0]["version"] if rows else self.version}
        return _Rows(self._client, at).take([row["offset"] for row in rows], columns)

    def findings(self) -> "pd.DataFrame":
        """What is wrong with how the table is stored. Read a finding's `caveat` before you act on it."""
        return _frame(self._ask(f"findings {{ {' '.join(_FINDING)} }}"), _FINDING)

    def storage(self) -> dict[str, int | None]:
        """The table's sizes in bytes. `total_bytes` is the true one, from a walk of its folder."""
        found = self._ask(f"storage {{ trackedBytes externalBytes onDisk {{ {_DISK_USAGE} }} }}")
        sizes = found.pop("onDisk") | found
        return {_snake_case(name): size for name, size in sizes.items()}
