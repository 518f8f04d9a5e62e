"""Lower bounds on the novel mass, which need no labels."""
