"""A small table with known answers."""

import numpy as np
import pandas as pd

from .inputs.options import Seed, as_generator, check_count


def demo(rows: int = 150, *, rng: Seed = 0) -> pd.DataFrame:
    """Return a table of five planted pairs and twenty unrelated columns.

    The pairs are `line_x` and `line_y`, and likewise `parabola`, `wave`, `circle` and `funnel`.
    Only the line has a correlation. The other columns are `noise_1` to `noise_20`.
    """
    rows, generator = check_count("rows", rows), as_generator(rng)
    line, parabola, wave, turn, funnel = generator.uniform(-1, 1, (5, rows))
    noise = generator.normal(size=(26, rows))
    pairs = {
        "line": (line, line + 0.3 * noise[0]),
        "parabola": (parabola, parabola**2 + 0.1 * noise[1]),
        "wave": (wave, np.cos(1.5 * np.pi * wave) + 0.25 * noise[2]),
        "circle": (np.cos(np.pi * turn) + 0.03 * noise[3], np.sin(np.pi * turn) + 0.03 * noise[4]),
        "funnel": (funnel, (funnel + 1) ** 2 * noise[5]),
    }
    columns = {
        f"{name}_{side}": values
        for name, pair in pairs.items()
        for side, values in zip("xy", pair, strict=True)
    }
    return pd.DataFrame(columns | {f"noise_{k}": row for k, row in enumerate(noise[6:], 1)})
