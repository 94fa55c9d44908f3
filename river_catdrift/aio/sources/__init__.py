"""From a source's items to work."""
