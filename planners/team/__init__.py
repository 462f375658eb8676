"""Plan how several characters carry one load together (after Esteves, Arechavaleta, Pettré and Laumond, 2006)."""
