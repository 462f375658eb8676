"""Find what is wrong with a given motion, and lay the least offset on it that puts it right or meets a new goal."""
