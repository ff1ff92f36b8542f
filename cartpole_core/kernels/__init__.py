"""What we add to Numba: how kernels are compiled, kept and called. `jit.py` is the way in."""
