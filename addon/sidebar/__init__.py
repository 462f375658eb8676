"""What the sidebar's buttons refer to: the chosen objects, and the list of findings."""
