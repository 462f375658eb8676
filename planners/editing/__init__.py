"""Check a given motion, and correct it by offsets: fixing collisions and locking feet."""
