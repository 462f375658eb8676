"""Write planned motion into takes as keys, keep the user's own keys safe, and remove our keys again."""
