"""Makes the reader's weights. Not installed."""
