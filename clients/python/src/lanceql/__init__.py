"""A client for LanceQL: Lance tables as Arrow or pandas, and their blobs as lazy files."""

from lanceql._blob import Blob
from lanceql._client import Client, Response, connect
from lanceql._display import Html, show
from lanceql._errors import Error
from lanceql._file import BlobFile
from lanceql._table import Column, Table

__all__ = ["Blob", "BlobFile", "Client", "Column", "Error", "Html", "Response", "Table", "connect", "show"]
