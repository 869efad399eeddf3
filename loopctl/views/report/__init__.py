"""The report of a run: its content, and that as HTML or Markdown."""
