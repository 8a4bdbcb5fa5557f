"""One version of a table. Each of its jobs is a base class, in a module of its own."""

from lanceql._audit import _Audit
from lanceql._blob_columns import _BlobColumns
from lanceql._search import _Search
from lanceql._writes import _Writes


class Table(_Search, _Audit, _BlobColumns, _Writes):
    """One version of a table, which only a write through this object changes. `Client.table` makes one.

    Wherever they appear, `where` is a condition in Lance's SQL, and `filter` is one as data, such as
    `{"column": "label", "eq": "cat"}`. With both, both must hold.
    """

    def __repr__(self) -> str:
        return f"Table({self.name!r}, version={self.version}, rows={self.row_count})"
