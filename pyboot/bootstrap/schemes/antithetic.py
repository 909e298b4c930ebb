from pyboot.bootstrap.schemes.resampling import Antithetic as Antithetic  # SHIM
