import pytest

from phsic_fast.engine.devices.device import Processor
from phsic_fast.engine.products.bounds import pruning_accuracy
from phsic_fast.screening.blocks import Needs
from phsic_fast.screening.ranking import Ranker


@pytest.fixture
def pruned_products(monkeypatch):
    """Prune wherever it is possible, however small the table, and count the products."""

    def accuracy(needs, table):
        return pruning_accuracy(table.rows) if needs.scored_share < 1 else None

    calls, original = [], Processor.add_tile
    monkeypatch.setattr(Needs, "accuracy", accuracy)
    monkeypatch.setattr(Processor, "add_tile", lambda *a: calls.append(1) or original(*a))
    return calls


@pytest.fixture
def scored(monkeypatch):
    """Count the pairs that are scored, under one plan: slower products would be used for fewer."""
    monkeypatch.setattr(Processor, "slowness", 1.0)
    counts, original = [], Ranker.score

    def score(ranker, by, places, threshold):
        counts.append(len(places))
        return original(ranker, by, places, threshold)

    monkeypatch.setattr(Ranker, "score", score)
    return counts
