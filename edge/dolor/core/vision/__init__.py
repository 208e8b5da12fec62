"""Camera frames to measures of a face."""
