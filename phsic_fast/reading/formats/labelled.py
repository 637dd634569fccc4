"""Files that declare their categories and their dates: SPSS, Stata and SAS."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...extras import require_extra
from ...notes import Option
from ...runtime.limits import require_file_size
from ..cells import as_text
from ..contents import Grid
from ..settings import Settings, mentioned
from .opening import damage

PACKAGES = {
    **dict.fromkeys((".sav", ".zsav"), ("SPSS", "read_sav")),
    ".por": ("SPSS", "read_por"),
    ".dta": ("Stata", "read_dta"),
    ".sas7bdat": ("SAS", "read_sas7bdat"),
    ".xpt": ("SAS", "read_xport"),
}
_SECOND, _MONTH = np.timedelta64(10**6, "us"), np.timedelta64(1, "M")
_DAY, _1960, _NO_DATE = 86400 * _SECOND, np.datetime64("1960-01"), 0 * _SECOND
_LONGEST = 4_000_000 * _DAY  # past which a format of times is surely a mistake
# Each display format of times, with what it counts from and in. pyreadstat knows only some.
_TIMES: dict[str, dict[str, tuple[Any, Any]]] = {
    "Stata": {
        "t[cC][Hh][^DdNnYy]*": (_NO_DATE, _SECOND // 1000),
        "t[cC].*": (_1960, _SECOND // 1000),
        "t?d.*": (_1960, _DAY),
        "tw.*": (_1960, None),  # 52 weeks a year, of which the last is longer
        **{f"t{unit}.*": (_1960, k * _MONTH) for unit, k in {"m": 1, "q": 3, "h": 6}.items()},
        "ty.*": (np.datetime64("0000-01"), 12 * _MONTH),
    },
    "SPSS": {
        "[AEJS]?DATE|DATETIME|YMDHMS|(Q|MO|WK)YR": (np.datetime64("1582-10-14"), _SECOND),
        "[DM]?TIME": (_NO_DATE, _SECOND),
    },
    "SAS": {
        "TIME(AMPM)?|TOD|HHMM|HOUR|MMSS|(E|B|IS)8601(TM|TZ|LZ)|NLTIM(E|AP)": (_NO_DATE, _SECOND),
        "DATETIME|(DATE|MDY)AMPM|DT(DATE|MONYY|WKDATX|YEAR|YYQC)|(E|B|IS)8601(D[TNZX]|LX)"
        "|NLDATM[A-Z]*|EURDFDT": (_1960, _SECOND),
        "DATE|DAY|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|YYMON|MON(YY|TH|NAME)|QTRR?|YEAR"
        "|(WEEK|WORD)DAT[EX]|WEEK(DAY|[UVW])|JUL(IAN|DAY)|DOWNAME|(E|B|IS)8601DA|NLDATE[A-Z]*"
        "|EURDF[A-Z]+|NENGO|MINGUO": (_1960, _DAY),
    },
}


def read_package(path: str, settings: Settings) -> Grid:
    name, function = PACKAGES[Path(path).suffix.lower()]
    library = require_extra("pyreadstat", "stats", f"Reading {name}")
    file, read = Path(path), getattr(library, function)
    with damage(name):
        promised = read(path, metadataonly=True)[1]
        rows = max(promised.number_rows or 0, 0)
        require_file_size(8 * rows * promised.number_columns)
        frame, about = read(path, disable_datetime_conversion=True)
        # A transport file has no count of rows, but is made of whole records.
        if len(frame) < rows or (function == "read_xport" and file.stat().st_size % 80):
            raise ValueError("it ends too soon")
        labels = about.variable_value_labels
        catalogues = (file.with_suffix(".sas7bcat"), file.with_name("formats.sas7bcat"))
        if name == "SAS" and (catalogue := next(filter(Path.is_file, catalogues), None)):
            formats = library.read_sas7bcat(str(catalogue))[1].value_labels
            labels = {c: formats[f] for c, f in about.variable_to_label.items() if f in formats}

    grid, numeric = Grid(frame, is_typed=True), mentioned(settings.numeric)
    for column, label_of in labels.items():
        refused = [code for code, text in label_of.items() if text in settings.na]
        frame[column] = settings.unmarked(frame[column].mask(frame[column].isin([*refused, ""])))
        codes = [] if column in numeric else sorted(frame[column].dropna().unique())
        labelled = {code: label_of[code] for code in codes if code in label_of}
        if labelled and len(labelled) == len(codes):
            texts, places = list(labelled.values()), pd.Index(codes).get_indexer(frame[column])
            levels = pd.Index(texts if len(set(texts)) == len(texts) else codes)
            is_ordered = about.variable_measure.get(column) == "ordinal"
            frame[column] = pd.Categorical.from_codes(places, levels, ordered=is_ordered)
        elif labelled:
            what = "only some values have labels, so all count as they are stored"
            examples = (f"{as_text(code)}: {text}" for code, text in labelled.items())
            grid.note(column, what, *examples, see=Option("na"))
    for column, shown in about.original_variable_types.items():
        forms = [form for form in _TIMES[name] if re.fullmatch(rf"%?-?({form})[\d.]*", shown or "")]
        if forms and about.readstat_variable_types[column] != "string":
            (origin, step), counts = _TIMES[name][forms[0]], frame[column].to_numpy(float)
            if not (abs(counts) > _LONGEST / (step or _DAY).astype("m8[us]")).any():
                start = origin + (counts * step if step else counts // 52 * 12 * _MONTH)
                frame[column] = start + (_NO_DATE if step else counts % 52 * 7 * _DAY)
    return grid
