"""The job of each data cell, apart, so that each digest covers its own code alone."""
