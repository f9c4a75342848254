# Snakemake loads this by itself, and its keys override those of any other profile.
keep-going: true        # one failed cell does not stop the others
# Results are renamed into place, and their records say what is stale.
ignore-incomplete: true
keep-incomplete: true
rerun-triggers: mtime
drop-metadata: true
nolock: true            # its lock outlives a hard kill; ours does not
scheduler: greedy
quiet: [host, reason]
