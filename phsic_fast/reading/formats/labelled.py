"""Files that declare their categories: SPSS, Stata and SAS."""

from pathlib import Path

import pandas as pd

from ...extras import require_extra
from ...runtime.limits import require_file_size
from ..contents import Diagnostics, Grid
from .opening import damage

PACKAGES = {
    ".sav": ("SPSS", "read_sav"),
    ".zsav": ("SPSS", "read_sav"),
    ".por": ("SPSS", "read_por"),
    ".dta": ("Stata", "read_dta"),
    ".sas7bdat": ("SAS", "read_sas7bdat"),
    ".xpt": ("SAS", "read_xport"),
}


def read_package(path: str) -> Grid:
    file = Path(path)
    name, function = PACKAGES[file.suffix.lower()]
    library = require_extra("pyreadstat", "stats", f"Reading {name}")
    read = getattr(library, function)
    with damage(name):
        promised = read(path, metadataonly=True)[1]
    require_file_size(8 * max(promised.number_rows or 0, 0) * promised.number_columns)
    with damage(name):
        frame, about = read(path)
        labels = about.variable_value_labels
        catalogues = (file.with_suffix(".sas7bcat"), file.with_name("formats.sas7bcat"))
        if name == "SAS" and (catalogue := next(filter(Path.is_file, catalogues), None)):
            formats = library.read_sas7bcat(str(catalogue))[1].value_labels
            labels = {c: formats[f] for c, f in about.variable_to_label.items() if f in formats}
    # A transport file has no count of rows, but is made of whole records.
    is_cut = function == "read_xport" and file.stat().st_size % 80
    if is_cut or len(frame) < (promised.number_rows or 0):
        raise ValueError(f"the {name} file is truncated")

    diagnostics = Diagnostics()
    for column, label_of in labels.items():
        codes = sorted(frame[column].replace("", None).dropna().unique())
        labelled = {code: label_of[code] for code in codes if code in label_of}
        if len(labelled) == len(codes):
            texts, places = list(labelled.values()), pd.Index(codes).get_indexer(frame[column])
            levels = pd.Index(texts if len(set(texts)) == len(texts) else codes)
            is_ordered = about.variable_measure.get(column) == "ordinal"
            frame[column] = pd.Categorical.from_codes(places, levels, ordered=is_ordered)
        elif labelled:
            what = "only some values have labels, so all count as they are stored (see --na)"
            diagnostics.add(what, column, (f"{code}: {text}" for code, text in labelled.items()))
    return Grid(frame, declares_text=True, declares_missing=True, notes=diagnostics.lines())
