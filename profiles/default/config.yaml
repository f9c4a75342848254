# Snakemake loads this by itself.
keep-going: true        # one failed cell does not stop the others
rerun-incomplete: true
rerun-triggers: mtime   # digests decide what is stale, so a new device or folder reruns nothing
scheduler: greedy
quiet: [host, reason]
