"""Touch or grasp something while a given motion plays on, by laying offsets on that motion."""
