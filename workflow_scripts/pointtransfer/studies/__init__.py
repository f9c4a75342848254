"""Which cells each exhibit needs: the two papers, the user's grid and the claims."""
