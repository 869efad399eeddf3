"""YAML with positions, then the schema, then frozen dataclasses."""
