# cgwrap and the lab.

CORDON_SUMMARY([cgwrap], [yes])
