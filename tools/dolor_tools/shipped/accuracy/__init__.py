"""The default bundle's figures on the public data sets."""
