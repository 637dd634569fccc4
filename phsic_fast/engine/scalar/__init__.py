"""One column under the Gaussian or the Linear kernel, in time near-linear in the rows."""
