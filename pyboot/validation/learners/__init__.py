"""The methods of `train`."""
