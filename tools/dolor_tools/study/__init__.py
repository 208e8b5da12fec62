"""From a ward's recordings and its nurses' scores to a data set, and to a study's report."""
