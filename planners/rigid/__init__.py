"""The skill of moving an object: freely, by sliding, as a drone or as a car."""
