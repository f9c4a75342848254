"""runner/samples.py tells shapes by the name of their job."""
