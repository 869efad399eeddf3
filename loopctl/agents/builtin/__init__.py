"""A small tool-using agent on litellm. It runs as a child process, and prints events as the CLIs do."""
