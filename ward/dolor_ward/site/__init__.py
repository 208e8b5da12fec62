"""Making and keeping a ward: its authority, its broker's files, and its clients."""
