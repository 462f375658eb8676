"""Several characters who carry one thing, after Esteves, Arechavaleta, Pettré and Laumond (2006)."""
