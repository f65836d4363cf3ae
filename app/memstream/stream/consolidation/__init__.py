"""What the consolidate stage does for each kind of event."""
