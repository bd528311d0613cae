# cgwrap and the lab.
