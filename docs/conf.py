"""Build the site with `sphinx-build -W docs build/site`."""

project = "phsic_fast"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
myst_heading_anchors = 3
autodoc_typehints = "none"
napoleon_use_ivar = True
