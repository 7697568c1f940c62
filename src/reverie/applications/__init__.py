"""What fitted models tell of particular kinds of data."""
