"""What every run passes through, from finding its spec to sharing its result."""
