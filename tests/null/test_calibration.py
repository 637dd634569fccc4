"""Short, seeded versions of the long statistical checks in bench/."""

import pytest

from bench import calibration, discovery, samples

pytestmark = pytest.mark.filterwarnings("ignore:(Left out|Skipped)")


@pytest.mark.parametrize("rows", [10, 41, 150])
@pytest.mark.parametrize("kind", calibration.KINDS)
@pytest.mark.slow
def test_unrelated_data_is_rejected_at_about_the_nominal_rate(kind, rows):
    least = {0.05: 0.85, 1e-3: 0.55 if rows > 10 else 0.15}
    # With so few values above zero, not even a permutation test can reach its level.
    if rows * {"70% zeros": 0.3, "95% zeros": 0.05}.get(kind, 1) < 5:
        least = {0.05: 0.005 if rows == 10 else 0.6, 1e-3: 0.0}
    for level, lowest in least.items():
        ratio = calibration.rejection_ratio(kind, rows, level, 400)
        assert lowest <= ratio <= calibration.LIMITS[level]


@pytest.mark.parametrize("kind", ["normal", "70% zeros"])
@pytest.mark.slow
def test_power_is_that_of_permutation(kind):
    default, permutation = calibration.powers(kind, 60, 400)
    assert 0.3 < permutation < default + calibration.MAX_POWER_LOSS


@pytest.mark.slow
def test_shuffled_real_tables_give_almost_no_pairs(data):
    cells, kinds = samples.blood_cells()
    assert discovery.false_discoveries(samples.spellman(), 4) < 0.3
    assert discovery.false_discoveries(samples.tcga(), 4) < 0.3
    assert discovery.false_discoveries(cells, 4, groups=kinds) < 0.3


def test_yeast_genes_that_follow_time(data):
    genes = samples.spellman()
    time, cycling = {"target": genes.index.to_numpy(), "top": None}, discovery.oscillators(genes)
    assert len(cycling) == 226
    assert len(discovery.discoveries(genes, **time)) >= 300
    assert discovery.discoveries(genes, **time).x.isin(cycling).sum() >= 156


@pytest.mark.slow
def test_options_find_what_correlation_misses(data):
    assert discovery.count_nonmonotone(samples.tcga(), "nonmonotone") >= 75
    assert discovery.count_nonmonotone(samples.who(), "nonmonotone") >= 75
    assert discovery.count_distinct(samples.who()) == 100
