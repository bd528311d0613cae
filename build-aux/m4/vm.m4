# The microVM tier.
