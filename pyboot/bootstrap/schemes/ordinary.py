from pyboot.bootstrap.schemes.resampling import resample as resample  # SHIM
