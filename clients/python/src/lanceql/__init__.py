"""A client for LanceQL: Lance tables as Arrow or pandas, and their blobs as lazy files."""

from lanceql._batches import Batches
from lanceql._blob import Blob
from lanceql._client import Client, Response, connect
from lanceql._display import Html, show
from lanceql._errors import Error
from lanceql._file import BlobFile
from lanceql._scanner import Scanner
from lanceql._table import Table
from lanceql._version import Column

__all__ = [
    "Batches",
    "Blob",
    "BlobFile",
    "Client",
    "Column",
    "Error",
    "Html",
    "Response",
    "Scanner",
    "Table",
    "connect",
    "show",
]
