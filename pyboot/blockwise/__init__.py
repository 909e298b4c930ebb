"""Values that differ between the replicates of a block, and the operations on them."""
