"""Running a plan through Snakemake, on one machine or on SLURM."""
