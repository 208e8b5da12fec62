"""Making the public data sets from their sources, for `dolor-tools prepare`."""
