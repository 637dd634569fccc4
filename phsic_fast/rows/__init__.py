"""The model of the rows: which are compared, what covariates explain, and how rows are related.

`options` turns a call's arguments into a `RowModel`. Unless its rows are exchangeable,
`feature_sets` reduces each variable to a few kernel features that allow for the model.

Features are stored as [variable, feature, row], and values as [column, row] with NaN where missing.
"""
