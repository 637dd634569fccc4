"""Regression of many targets on covariates, with its form chosen for the data.

The fit is a least-squares projection on one `Basis` that all the targets share, so its degrees of
freedom are known and a product of residuals is a plain matrix product. The basis starts with every
linear term and category. `Regression.explain` then grows it in rounds. In each, the modules of
`terms` propose candidate terms, and those that pass a score test are added.

`features` and `statistic` make the conditional test from such a fit, and `bias` corrects it.

Functions and targets are stored as [function, row].
"""
