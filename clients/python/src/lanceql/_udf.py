"""Functions that compute a column, and how their parameters are bound to a table's columns."""

import copy
import functools
import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, overload

import pyarrow as pa

# The types that a return annotation stands for.
_TYPES = {"bool": pa.bool_(), "int": pa.int64(), "float": pa.float64(), "str": pa.string(), "bytes": pa.large_binary()}


def _names_in(annotation: Any) -> set[str]:
    """Reads an annotation as text, since a postponed one may name what cannot be imported here."""
    text = annotation.__name__ if type(annotation) is type else str(annotation)
    return set(re.findall(r"(\w+)(?![\w.])", text)) - {"None", "NoneType", "Optional", "Union", "class"}


@dataclass(frozen=True)
class Input:
    """A column that a UDF reads. `asked` is the form of a blob that its parameter's annotation asks for."""

    path: str
    asked: Literal["bytes", "file"] | None = None
    # The name of a parameter that cannot be given by position.
    keyword: str | None = None


class UDF:
    """What `udf` makes of a function or a class.

    Calling it calls the function. For a class it gives a UDF whose workers pass those arguments to `__init__`.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        data_type: pa.DataType | None,
        field_metadata: Mapping[str, str] | None,
        input_columns: Sequence[str] | None,
        batch_size: int | None,
    ) -> None:
        functools.update_wrapper(self, function, updated=())
        self.name: str = getattr(function, "__name__", type(function).__name__)
        self._function, self._construct = function, function if inspect.isclass(function) else None
        if self._construct and not any("__call__" in vars(base) for base in inspect.getmro(self._construct)):
            raise TypeError(f"the class {self.name} needs a __call__ method to be a UDF")
        self.field_metadata, self.input_columns, self.batch_size = field_metadata, input_columns, batch_size
        self.data_type = self._annotated_type() if data_type is None else data_type
        if not isinstance(self.data_type, pa.DataType):
            raise TypeError(f"the data_type of {self.name} must be a pyarrow type, such as pa.int64() or BlobType()")

    def __repr__(self) -> str:
        return f"UDF({self.name}, {self.data_type})"

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        if self._construct is None:
            return self._function(*arguments, **keywords)
        inspect.signature(self._function).bind(*arguments, **keywords)
        configured = copy.copy(self)
        configured._construct = functools.partial(self._function, *arguments, **keywords)  # type: ignore[assignment]
        return configured

    def _signature(self) -> inspect.Signature:
        if inspect.isclass(self._function):
            return inspect.signature(functools.partial(self._function.__call__, None))
        return inspect.signature(self._function)

    def _parameters(self) -> list[inspect.Parameter]:
        return [p for p in self._signature().parameters.values() if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]

    def _annotated_type(self) -> pa.DataType:
        names = _names_in(self._signature().return_annotation)
        if len(names) != 1 or not names <= _TYPES.keys():
            raise TypeError(f"give {self.name} a data_type, or a return annotation that is one of {', '.join(_TYPES)}")
        return _TYPES[names.pop()]

    @property
    def takes(self) -> Literal["values", "arrays", "batch"]:
        annotated = [_names_in(parameter.annotation) for parameter in self._parameters()]
        if annotated and annotated[0] == {"RecordBatch"}:
            return "batch"
        return "arrays" if annotated and annotated[0] == {"Array"} else "values"

    def field(self, name: str) -> pa.Field:
        return pa.field(name, self.data_type, metadata=self.field_metadata and dict(self.field_metadata))

    def instantiate(self) -> Callable[..., Any]:
        return self._function if self._construct is None else self._construct()  # type: ignore[return-value]

    def bind(self, columns: Sequence[str] | None, available: Sequence[str]) -> list[Input]:
        """`columns` are in the order of the parameters. Without them, parameters name the columns in `available`."""
        columns = self.input_columns if columns is None else columns
        columns = [columns] if isinstance(columns, str) else columns
        if self.takes == "batch":
            return [Input(path, "bytes") for path in (available if columns is None else columns)]
        parameters = self._parameters()
        if columns is None:
            pairs = [(p, p.name) for p in parameters if p.name in available or p.default is p.empty]
        elif sum(p.default is p.empty for p in parameters) <= len(columns) <= len(parameters):
            pairs = list(zip(parameters, columns, strict=False))
        else:
            listed = ", ".join(p.name for p in parameters)
            raise ValueError(f"{self.name}({listed}) cannot take the columns {list(columns)}; give one for each")
        inputs = []
        for position, (parameter, path) in enumerate(pairs):
            if columns is None and path not in available:
                raise ValueError(
                    f"the parameter {path!r} of {self.name} names no column that it can read ({', '.join(available)}); "
                    "rename it, or give (udf, [columns])"
                )
            names = _names_in(parameter.annotation)
            as_bytes = self.takes == "arrays" or "bytes" in names
            by_name = parameter.kind == parameter.KEYWORD_ONLY or parameters[position] is not parameter
            asked: Any = "bytes" if as_bytes else "file" if "BlobFile" in names else None
            inputs.append(Input(path, asked, parameter.name if by_name else None))
        return inputs


@overload
def udf(function: Callable[..., Any], /) -> UDF: ...
@overload
def udf(
    *,
    data_type: pa.DataType | None = None,
    field_metadata: Mapping[str, str] | None = None,
    input_columns: Sequence[str] | None = None,
    batch_size: int | None = None,
) -> Callable[[Callable[..., Any]], UDF]: ...
def udf(
    function: Callable[..., Any] | None = None,
    /,
    *,
    data_type: pa.DataType | None = None,
    field_metadata: Mapping[str, str] | None = None,
    input_columns: Sequence[str] | None = None,
    batch_size: int | None = None,
) -> UDF | Callable[[Callable[..., Any]], UDF]:
    """Marks a function, or a class with `__call__`, as the source of a column.

    It gets one row's values, unless its first parameter is annotated `pa.RecordBatch` or `pa.Array`. A class is
    built once in each worker. Without `data_type`, a return annotation of bool, int, float, str or bytes gives it.
    """

    def decorate(function: Callable[..., Any]) -> UDF:
        return UDF(function, data_type, field_metadata, input_columns, batch_size)

    return decorate if function is None else decorate(function)
