"""The products are exact in every form that this processor can run, and bounded on a GPU."""

import os

import numpy as np
import pytest
from llvmlite import binding

from phsic_fast.engine.products.instructions import INSTRUCTIONS
from phsic_fast.engine.products.multiply import Terms
from phsic_fast.engine.products.rounding import Rounded
from phsic_fast.runtime.workers import Workers

from ...helpers import run_python

WORKERS = Workers(2)
FORMS = {
    "portable": ("generic", []),
    "AVX2": ("haswell", ["avx2", "fma"]),
    "AVX VNNI": ("haswell", ["avx2", "fma", "avxvnni"]),
    "AVX-512 VNNI": ("cascadelake", ["avx2", "fma", "avx512f", "avx512bw", "avx512vnni"]),
}
SHAPES = [(rows, bits) for rows in (7, 257, 4500) for bits in (8, 16)]


def draw(rng, count, rows, bits):
    """Return rounded features, and their values as [feature, variable, row]."""
    ranks = rng.integers(0, 9, count)
    floats = rng.normal(size=(ranks.sum(), rows))
    floats[::3] = np.sign(floats[::3])  # the largest sums that there can be
    floats[1::6], floats[2::6] = 1.0, -1.0
    rounded = Rounded.empty(ranks, rows, bits)
    rounded.fill(slice(None), floats)
    values = (rounded.words.view(f"i{bits // 8}")[:, :rows] * rounded.steps[:, None])[:-1]
    stacked = np.zeros((8, count, rows))
    for v, (start, rank) in enumerate(zip(rounded.starts, ranks, strict=True)):
        errors = (values - floats)[start : start + rank]
        norm = np.linalg.norm(errors @ errors.T)
        assert norm * (1 - 1e-9) - 1e-20 <= rounded.errors[v] <= 3 * norm + 1e-20
        stacked[:rank, v] = values[start : start + rank]
    assert abs(values - floats).max() < (0.05 if bits == 8 else 1e-3)
    scales = rng.uniform(0.5, 2, count)
    return rounded._replace(scales=scales), stacked * scales[:, None]


@pytest.mark.parametrize(("rows", "bits"), SHAPES)
def test_products_equal_numpys(each_device, rows, bits):
    rng = np.random.default_rng(rows)
    (x, f), (y, g) = draw(rng, 23, rows, bits), draw(rng, 71, rows, bits)
    terms = Terms(np.array([2, 1, 0, 0, 0]), np.array([8, 7, 3, 0, 1]))
    places = [(i, j) for j, ends in enumerate(zip(*terms, strict=True)) for i in range(*ends)]

    def assert_tile(x, y, f, g, is_symmetric):
        expected, sums = (
            sum(np.square(f[i] @ g[j].T) for i, j in places),
            each_device.put(np.ones((f.shape[1], 71), np.float32)),
        )
        each_device.add_tile(x, y, terms, is_symmetric, sums, WORKERS)
        kept = np.triu if is_symmetric else np.asarray
        lengths = np.outer(*(np.linalg.norm(side, axis=(0, 2)) for side in (f, g)))
        allowed = each_device.product_error(bits, rows) * lengths + 1e-6 * np.sqrt(1 + expected)
        assert (kept(abs(np.sqrt(np.asarray(sums)) - np.sqrt(1 + expected))) <= allowed).all()
        return expected

    expected = assert_tile(x, y, f, g, False)
    assert_tile(y, y, g, g, True)
    for lag in (-3, 2):
        later = np.pad(g, ((0, 0), (0, 0), (3, 3)))[:, :, 3 + lag :][:, :, :rows]
        assert_tile(x, y.shifted(lag), f, later, False)
    pairs = np.divmod(rng.permutation(expected.size)[:400], 71)
    sums = each_device.zeros((400,), np.float32)
    each_device.add_pairs(x, y, terms, pairs, sums, WORKERS)
    np.testing.assert_allclose(np.asarray(sums), expected[pairs], rtol=2e-6, atol=1e-9)


@pytest.mark.parametrize("bits", [8, 16])
def test_the_longest_sums_do_not_overflow(each_device, bits):
    rows, terms = 300_000, Terms(np.array([0]), np.array([1]))
    side = Rounded.empty(np.ones(2, np.int64), rows, bits)
    side.fill(slice(None), np.ones((2, rows)) * [[1], [-1]])
    sums = each_device.zeros((2, 2), np.float32)
    each_device.add_tile(side, side, terms, False, sums, WORKERS)
    np.testing.assert_allclose(np.asarray(sums), rows**2, rtol=3e-3)


def on_processor(form):
    name, features = FORMS[form]
    if form == INSTRUCTIONS.name or not all(map(binding.get_host_cpu_features().get, features)):
        pytest.skip("this is the form in use, or one that the processor lacks")
    flags = ",".join(f"+{feature}" for feature in features)
    return os.environ | {"NUMBA_CPU_NAME": name, "NUMBA_CPU_FEATURES": flags}


@pytest.mark.slow
@pytest.mark.parametrize("form", FORMS)
def test_products_equal_numpys_in_each_form(form):
    code = """
        from phsic_fast.engine.devices.device import PROCESSOR
        from tests.engine.products import test_multiply as tests
        for shape in tests.SHAPES:
            tests.test_products_equal_numpys(PROCESSOR, *shape)
        print(tests.INSTRUCTIONS.name)
    """
    assert run_python(code, env=on_processor(form)).strip() == form


@pytest.mark.slow
@pytest.mark.parametrize("form", ["portable", "AVX2"])
def test_every_form_gives_the_same_list_and_matrix(form):
    code = """
        import numpy as np, phsic_fast as pf
        table = np.random.default_rng(0).normal(size=(500, 700))
        pairs = pf.screen(table, top=60)
        print(pairs[["x", "y"]].values.tolist(), pairs.log_pvalue.round(6).tolist())
        print(*pf.pairwise(table).values[0])
    """
    found, expected = (run_python(code, env=env).splitlines() for env in (on_processor(form), None))
    assert found[0] == expected[0]
    np.testing.assert_allclose(*np.array([found[1].split(), expected[1].split()], float), 0, 2e-6)
