"""JSON and JSON Lines. JSON has no dates, so its text is read as that of a CSV is."""

import json
from typing import Any

import pandas as pd

from ...runtime.limits import require_file_size
from ..contents import Grid
from ..settings import Settings
from .opening import damage


def read_json(lines: list[str], _: Settings) -> Grid:
    filled = [line for line in lines if not line.isspace()]
    is_lines = filled[1:] and (first := filled[0].strip())[0] + first[-1] == "{}"
    # A long integer stays text for now, since beside a null pandas would round it.
    decode = json.JSONDecoder(parse_int=lambda text: text if text[15:] else int(text)).decode
    with damage("JSON"):
        content = list(map(decode, filled)) if is_lines else decode("".join(lines))
        return Grid(_frame(content).infer_objects().rename(columns=str))


def _frame(content: Any) -> pd.DataFrame:
    if isinstance(content, dict):
        if {"columns", "data"} <= content.keys() <= {"columns", "data", "index"}:
            return pd.DataFrame(**content, dtype=object)
        if len(held := list(filter(_are_records, content.values()))) != 1:  # so it holds columns
            return pd.DataFrame(content, dtype=object)
        (content,) = held
    if not _are_records(content):
        raise ValueError("it holds no list of records")
    records = list(map(_flat, content))
    require_file_size(8 * len(records) * len(set().union(*records)))  # each may have its own keys
    return pd.DataFrame(records, dtype=object)


def _are_records(value: Any) -> bool:
    return isinstance(value, list) and {type(item) for item in value} == {dict}


def _flat(record: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for key, value in record.items():
        fields |= _flat(value, f"{prefix}{key}.") if type(value) is dict else {prefix + key: value}
    return fields
