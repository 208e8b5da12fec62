"""Taking models in, checking them, and proposing which one a bed should run."""
