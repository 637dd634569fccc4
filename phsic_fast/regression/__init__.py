"""Regression of many targets on covariates, with its form chosen for the data.

The fit is a least-squares projection on one `Basis` that all the targets share, so its degrees of
freedom are known and a product of residuals is a plain matrix product. The basis starts with every
linear term and category. `Regression.explain` then grows it in rounds. In each, the modules
`smooth`, `indexes`, `gates`, `rough`, `trees` and `cells` offer blocks of functions, and those
that explain more than chance would are added.

Functions and targets are stored as [function, row].
"""
