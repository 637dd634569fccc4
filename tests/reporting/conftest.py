import base64
import gzip
import html
import json
import re

import pandas as pd
import pytest

import phsic_fast as pf


class Page:
    """What a report says, and what it holds for its script."""

    def __init__(self, path, result=None):
        self.path, self.result, source = path, result, path.read_text("utf-8")
        body = source[source.index("<body>") : source.index("<script")]
        self.text = " ".join(html.unescape(re.sub("<[^>]*>", " ", body)).split())
        packed = re.search(r'class="data">([^<]*)', source)[1]
        self.data = data = json.loads(gzip.decompress(base64.b64decode(packed)))
        self.columns = {column["name"]: column for column in data["columns"]}
        pairs, names = pd.DataFrame(data["pairs"]), list(self.columns)
        self.pairs = pairs.assign(
            x=[names[at] for at in pairs.x],
            y=[names[at] for at in pairs.y],
            phrase=[data["shapes"][code][0] for code in pairs["shape"]],
            repeat=[data["reasons"][code] for code in pairs["repeat"]],
        )
        self.significant = self.pairs[self.pairs.phrase != "no clear relation"]

    def pair(self, *names):
        (at,) = self.pairs.index[self.pairs.x.isin(names) & self.pairs.y.isin(names)]
        return self.pairs.loc[at]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "report.html"


@pytest.fixture
def reported(path):
    return lambda table, **options: Page(path, pf.report(table, path, **options))
