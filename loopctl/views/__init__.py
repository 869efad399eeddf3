"""State in; terminal, JSON, Markdown or HTML out."""
