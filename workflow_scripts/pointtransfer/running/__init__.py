"""Running a plan: locks, stopping, clusters and status. Nothing here is part of a digest."""
