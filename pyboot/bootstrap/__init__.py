"""The bootstrap: schemes that draw, statistics that compute, and what is made of the results."""
