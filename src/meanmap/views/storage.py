"""Fitted records as plain arrays and JSON values, which no release needs to unpickle.

A record is stored once, as `settings["records"][key] = {"type": its class, "fields": {...}}`. In a field,
`{"record": key}` stands for another record, `{"array": key}` for `arrays[key]`, `{"levels": [...]}` for the
levels of a category, `{"floats": key}` for a tuple of floats that is kept as an array, and a list for any
other tuple. All else is itself. A key is the path by which the value was first reached.
"""

from collections.abc import Mapping, Sequence
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from meanmap.data.columns import object_array
from meanmap.errors import InputError

FORMAT = 1


def flatten(root: Any) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    records: dict[str, Any] = {}
    arrays: dict[str, NDArray[Any]] = {}
    keys: dict[int, str] = {}

    def stored(value: Any, path: str) -> Any:
        if is_dataclass(value):
            if id(value) not in keys:
                keys[id(value)] = path
                own = {f.name: stored(getattr(value, f.name), f"{path}.{f.name}") for f in fields(value)}
                records[path] = {"type": type(value).__name__, "fields": own}
            return {"record": keys[id(value)]}
        if isinstance(value, np.ndarray) and value.dtype == object:
            return {"levels": [_plain(level) for level in value]}
        if isinstance(value, np.ndarray):
            arrays[path] = value
            return {"array": path}
        if isinstance(value, tuple) and value and all(isinstance(item, float) for item in value):
            arrays[path] = np.array(value)  # JSON has no infinity
            return {"floats": path}
        if isinstance(value, tuple):
            return [stored(item, f"{path}.{getattr(item, 'name', i)}") for i, item in enumerate(value)]
        return _plain(value)

    return {"format": FORMAT, "root": stored(root, "encoder"), "records": records}, arrays


def _plain(value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    if value is None or isinstance(value, str | int | float):
        return value
    raise InputError(f"A category of type {type(value).__name__} cannot be stored. Turn it into text.")


def rebuild(settings: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]], types: Sequence[type]) -> Any:
    """The inverse of `flatten`. It builds nothing but records of these `types`."""
    if settings.get("format") != FORMAT:
        raise InputError(f"This release reads encoders of format {FORMAT}, not {settings.get('format')!r}.")
    classes = {each.__name__: each for each in types}
    built: dict[str, Any] = {}

    def loaded(value: Any) -> Any:
        match value:
            case {"record": key}:
                if key not in built:
                    record = settings["records"][key]
                    own = {name: loaded(field) for name, field in record["fields"].items()}
                    built[key] = classes[record["type"]](**own)
                return built[key]
            case {"array": key}:
                return arrays[key]
            case {"floats": key}:
                return tuple(arrays[key].tolist())
            case {"levels": levels}:
                return object_array(levels)
            case list():
                return tuple(map(loaded, value))
        return value

    try:
        return loaded(settings["root"])
    except (KeyError, TypeError) as error:
        raise InputError(f"The stored encoder is damaged, or from a later release: {error!r}.") from error
