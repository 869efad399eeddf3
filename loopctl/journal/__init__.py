"""All stored state."""
