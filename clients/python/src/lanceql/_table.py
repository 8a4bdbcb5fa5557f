"""One version of a table. Each of its jobs is a base class, in a module of its own."""

from lanceql._audit import _Audit
from lanceql._blob_columns import _BlobColumns
from lanceql._search import _Search


class Table(_Search, _Audit, _BlobColumns):
    """One version of a table, which later commits do not change. `Client.table` makes one.

    Wherever they appear, `where` is a condition in Lance's SQL, and `filter` is one as data, such as
    `{"column": "label", "eq": "cat"}`. With both, both must hold.
    """

    def __repr__(self) -> str:
        return f"Table({self.name!r}, version={self.version}, rows={self.row_count})"
