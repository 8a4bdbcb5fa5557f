"""A client for LanceQL: Lance tables as Arrow or pandas, and their blobs as lazy files."""

from lanceql._backfill import BackfillResult
from lanceql._batches import Batches
from lanceql._blob import Blob
from lanceql._blob_type import BlobType, blob_array, blob_field
from lanceql._client import Client, Response, connect
from lanceql._display import Html, show
from lanceql._errors import Error, UDFError
from lanceql._file import BlobFile
from lanceql._ray import RayExecutor
from lanceql._scanner import Scanner
from lanceql._table import Table
from lanceql._udf import UDF, udf
from lanceql._version import Column

__all__ = [
    "BackfillResult",
    "Batches",
    "Blob",
    "BlobFile",
    "BlobType",
    "Client",
    "Column",
    "Error",
    "Html",
    "RayExecutor",
    "Response",
    "Scanner",
    "Table",
    "UDF",
    "UDFError",
    "blob_array",
    "blob_field",
    "connect",
    "show",
    "udf",
]
