"""`loopctl compare`: the sides, the tasks, a run for each pair of them, and the joining of shards."""
