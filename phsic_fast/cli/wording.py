"""Say what the library did or advises, in the terms of the command line."""

import re
from collections.abc import Sequence

_FLAGS = {
    "time=True": "--time",
    "time=False": "--no-time",
    "given=False": "--no-given",
    "given=": "--given",
    "groups=": "--groups",
}
_OPTION = re.compile(f"(?<= )({'|'.join(_FLAGS)})")


def with_flags(message: object) -> str:
    return _OPTION.sub(lambda found: _FLAGS[found[0]], str(message))


def assumptions(time: str | None, given: Sequence[object] = ()) -> list[str]:
    lines = []
    if time:
        lines.append(f"Tested as time series, by {time}; --no-time takes the rows as independent.")
    if given:
        lines.append(f"Adjusted for {', '.join(map(str, given))}.")
    return lines
