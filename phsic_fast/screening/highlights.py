"""Pick from a result what a reader should see."""

import pandas as pd

MATTERS = 0.3  # an association


def missed_by_correlation(pairs: pd.DataFrame) -> pd.DataFrame:
    """Keep those that matter, and of which Spearman's correlation shows under half."""
    kept = pairs[(pairs.association >= MATTERS) & (2 * pairs.spearman.abs() < pairs.association)]
    return kept.iloc[(kept.spearman.abs() - kept.association).argsort(kind="stable")]
