import pytest

from phsic_fast.screening import bounds, pruning
from phsic_fast.screening.blocks import Needs


@pytest.fixture
def pruned_products(monkeypatch):
    """Prune wherever it is possible, however small the table, and count the products."""

    def can_prune(tile, crossing):
        return None not in map(pruning.pruning_rank, tile[:2])

    calls, original = [], bounds.leading_products
    monkeypatch.setattr(Needs, "factoring", lambda needs, *_: "rough" if needs.pruning else None)
    monkeypatch.setattr(pruning, "_pruning_pays", can_prune)
    monkeypatch.setattr(pruning, "_SAMPLE_SIDE", 12)
    monkeypatch.setattr(bounds, "leading_products", lambda *a: calls.append(1) or original(*a))
    return calls


@pytest.fixture
def finished(monkeypatch):
    counts, original = [], bounds.Estimate.finish
    monkeypatch.setattr(
        bounds.Estimate, "finish", lambda e, i, *a: counts.append(len(i)) or original(e, i, *a)
    )
    return counts
