"""The one place that starts, streams and ends programs, and the only one that is specific to POSIX."""
