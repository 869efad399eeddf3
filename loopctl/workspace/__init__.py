"""All git, and the checkouts that agents and checks work in."""
