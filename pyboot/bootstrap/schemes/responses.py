from pyboot.bootstrap.schemes.simulation import NO_RESIDUAL, Wild  # SHIM
