# The process tier: llwrap, scwrap, nswrap and the cordon launcher.
