"""Prints the public API of the Python client on PYTHONPATH as JSON, or checks it against files that were so printed."""

import inspect
import json
import re
import sys
from collections.abc import Callable, Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

Api = dict[str, dict[str, Any]]


def describe_function(name: str, function: Callable[..., Any]) -> Api:
    signature = inspect.signature(function)
    # A type may move between modules, and be quoted or not.
    returns = re.sub(r"\w+\.|'", "", inspect.formatannotation(signature.return_annotation))
    api: Api = {name: {"kind": "function", "returns": returns}}
    for position, parameter in enumerate(signature.parameters.values()):
        facts = api[f"{name}({parameter.name})"] = {}
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            facts["collects"] = parameter.kind.name
            continue
        if parameter.kind != parameter.KEYWORD_ONLY:
            facts["position"] = position
        if parameter.kind != parameter.POSITIONAL_ONLY:
            facts["keyword"] = True
        if parameter.default is not parameter.empty:
            facts["default"] = repr(parameter.default)
    return api


def describe_class(name: str, cls: type) -> Api:
    """Members that come from the standard library are not listed, since the base classes stand for them."""
    bases = [base.__name__ for base in cls.__mro__[1:-1] if not base.__name__.startswith("_")]
    api: Api = {name: {"kind": "class", **{f"extends {base}": True for base in bases}}}
    for own in reversed([base for base in cls.__mro__ if base.__module__.startswith("lanceql")]):
        assigned = re.findall(r"\bself\.([a-z]\w*)(?:: [^=\n]+)? = ", inspect.getsource(own))
        members = dict.fromkeys([*inspect.get_annotations(own), *assigned]) | dict(vars(own))
        for member, value in members.items():
            if member.startswith("_") and member not in ("__init__", "_repr_html_"):
                continue
            if inspect.isroutine(value) and callable(getattr(own, member)):
                api |= describe_function(f"{name}.{member}", getattr(own, member))
            else:
                api[f"{name}.{member}"] = {"kind": "attribute"}
    return api


def describe() -> Api:
    client = import_module("lanceql")
    api: Api = {}
    for name in client.__all__:
        value = getattr(client, name)
        api |= describe_class(name, value) if inspect.isclass(value) else describe_function(name, value)
    return api


def breaks(released: Api, current: Api) -> Iterator[str]:
    for name, facts in released.items():
        if name not in current:
            yield f"{name} is gone"
            continue
        for fact, value in facts.items():
            if current[name].get(fact) != value:
                yield f"{name}: {fact} was {value}, and is now {current[name].get(fact)}"
    for name, facts in current.items():
        function, is_parameter, _ = name.partition("(")
        if (
            is_parameter
            and function in released
            and name not in released
            and not facts.keys() & {"default", "collects"}
        ):
            yield f"{name} is new, and has no default"


def main(files: list[str]) -> None:
    current = describe()
    if not files:
        lines = (f"{json.dumps(name)}: {json.dumps(facts)}" for name, facts in current.items())
        print("{\n" + ",\n".join(lines) + "\n}")
    problems = [
        f"{file}: {problem}" for file in files for problem in breaks(json.loads(Path(file).read_text()), current)
    ]
    if problems:
        sys.exit("\n".join(problems))


if __name__ == "__main__":
    main(sys.argv[1:])
