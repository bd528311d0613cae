# egressctl.
