"""Searches of a table, by vector, by text and by both."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, SupportsIndex

import pyarrow as pa

from lanceql._rows import Columns, _Rows
from lanceql._values import integer
from lanceql._version import Filter, given, names

if TYPE_CHECKING:
    import pandas as pd

Metric = Literal["l2", "cosine", "dot", "hamming", "auto"]

_IDS_PER_EXPORT = 250  # so that a URL can carry their condition through any proxy


class _Search(_Rows):
    def nearest(
        self,
        column: str,
        vector: Iterable[float] | None = None,
        *,
        like_row_id: SupportsIndex | str | None = None,
        metric: Metric = "l2",
        columns: Columns | None = None,
        where: str | None = None,
        filter: Filter | None = None,
        limit: int = 10,
        approximate: bool = False,
        probes: int | None = None,
        refine: int | None = None,
    ) -> "pd.DataFrame":
        """The rows nearest to a vector, or to another row's, closest first, with `_distance`.

        With `approximate`, the column's index chooses the candidates: it searches at least `probes` partitions, and
        `refine` times `limit` rows are measured exactly. The metric "auto" is that of the index.
        """
        target = {
            "vector": None if vector is None else list(vector),
            "likeRowId": None if like_row_id is None else integer(like_row_id),
        }
        arguments = {"column": column, "metric": metric.upper(), "where": where, "filter": filter, **target}
        arguments |= given(approximate=approximate or None, probes=probes, refine=refine)
        return self._ranked(self._matches("nearest", arguments, limit), columns, "_distance")

    def search(
        self,
        text: str,
        *,
        text_columns: Sequence[str] | None = None,
        columns: Columns | None = None,
        where: str | None = None,
        filter: Filter | None = None,
        limit: int = 10,
        prefix: bool = False,
        use_index: bool = True,
    ) -> "pd.DataFrame":
        """The rows whose `text_columns` (by default, all text) best match some words, with their BM25 `_score`.

        Words in double quotes are a phrase. With `prefix`, the last word may be the start of a longer one.
        """
        arguments = {"text": text, "columns": names(text_columns), "where": where, "filter": filter}
        arguments |= given(prefix=prefix or None, useIndex=None if use_index else False)
        return self._ranked(self._matches("search", arguments, limit), columns, "_score")

    def hybrid(
        self,
        text: str,
        column: str,
        vector: Iterable[float],
        *,
        text_columns: Sequence[str] | None = None,
        metric: Metric = "auto",
        columns: Columns | None = None,
        where: str | None = None,
        filter: Filter | None = None,
        limit: int = 10,
        approximate: bool = True,
        probes: int | None = None,
        refine: int | None = None,
    ) -> "pd.DataFrame":
        """`search` and `nearest` merged by reciprocal rank, best first, with LanceDB's `_relevance_score`."""
        words = {"text": text, "columns": names(text_columns), "where": where, "filter": filter}
        near = {"column": column, "vector": list(vector), "metric": metric.upper(), "approximate": approximate}
        arguments = words | near | given(probes=probes, refine=refine)
        return self._ranked(self._matches("hybrid", arguments, limit), columns, "_relevance_score")

    def _matches(self, field: str, arguments: Mapping[str, Any], limit: int) -> dict[int, float]:
        """Scores by row id, best first."""
        passed = ", ".join(f"{name}: ${name}" for name in (*arguments, "first", "after"))
        selection = f"{field}({passed}) {{ nodes {{ score row {{ rowId }} }} pageInfo {{ hasNextPage endCursor }} }}"
        scores: dict[int, float] = {}
        after = None
        while True:
            first = min(limit - len(scores), self._server["maxPageSize"])
            page = self._ask(selection, **arguments, first=first, after=after)
            scores |= {int(match["row"]["rowId"]): match["score"] for match in page["nodes"]}
            if len(scores) >= limit or not page["pageInfo"]["hasNextPage"]:
                return scores
            after = page["pageInfo"]["endCursor"]

    def _ranked(self, scores: dict[int, float], columns: Columns | None, name: str) -> "pd.DataFrame":
        """Fetches the matches by export, so that their columns keep their Arrow types."""
        ids = list(scores)
        chunks = [ids[start : start + _IDS_PER_EXPORT] for start in range(0, len(ids), _IDS_PER_EXPORT)]
        parts = [
            self.to_arrow(columns, where=f"_rowid IN ({','.join(map(str, chunk))})", limit=len(chunk), progress=False)
            for chunk in chunks
        ]
        frame = self.scanner(columns)._frame(
            pa.concat_tables(parts or [self.to_arrow(columns, limit=0, progress=False)])
        )
        places = {row_id: place for place, row_id in enumerate(frame["_rowid"].tolist())}
        ranked = frame.iloc[[places[row_id] for row_id in ids]].reset_index(drop=True)
        return ranked.assign(**{name: list(scores.values())})
