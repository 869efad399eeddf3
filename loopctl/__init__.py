"""Run a coding agent in a loop that commits only measured progress. Every module is private."""
