"""Touch or grasp something while a given motion plays on."""
