"""The verdicts on the papers' claims."""
