"""Parse arguments, call one command, choose the exit code. Heavy imports are lazy."""
