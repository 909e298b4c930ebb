"""Ways to draw replicates, one to a file."""
