"""One use case in each file."""
