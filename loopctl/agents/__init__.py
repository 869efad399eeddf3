"""Call a coding agent and read its reply."""
