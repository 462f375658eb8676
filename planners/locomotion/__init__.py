"""The skill of walking: footprints along a route, and a gait that follows them."""
