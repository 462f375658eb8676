"""One module for each request that plans or inspects a motion, and what those share."""
