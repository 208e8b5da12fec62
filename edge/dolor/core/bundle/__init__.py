"""Model bundles: their format, signatures and test vectors."""
