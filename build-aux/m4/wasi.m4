# wasiwrap.
