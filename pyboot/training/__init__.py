"""`train`: candidates, their scores on a plan, and the choice among them."""
