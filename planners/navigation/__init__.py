"""Where a character can walk: the graph of the ground, ways through it, and smooth routes along those."""
