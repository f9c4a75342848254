from pointtransfer.runner.jobs import Jobs

jobs = Jobs(workflow)

DATA = jobs.plan.config.data_dir
RESULTS = jobs.plan.results
ENVIRONMENT = "../envs/pointtransfer.yaml"
WHAT_IT_MAKES = "{rule}: {output[0]}"
# A shell in between would die of SIGTERM at once, and the job would be killed before it had saved.
RUN_JOB = "exec {params.job:q} --threads {threads} --log {log:q}"
PREFLIGHT = jobs.plan.preflight.target


# These need a network, or are no work at all, so they stay on the login node.
localrules:
    download,
    fetch_image_network,
    withheld,


wildcard_constraints:
    name="[^/]+",
    cell="[^/]+(/[^/]+){3}",
    transfer="[^/]+/[^/]+",


onstart:
    jobs.start()


rule preflight:
    """On a cluster, check a node's GPU, environment and disks before all else is submitted."""
    input:
        jobs.inputs(PREFLIGHT),
    output:
        PREFLIGHT,
    log:
        PREFLIGHT.with_suffix(".log"),
    retries: 0
    conda:
        ENVIRONMENT
    threads: jobs.threads(PREFLIGHT)
    resources:
        **jobs.resources(PREFLIGHT),
    params:
        job=jobs.command(PREFLIGHT),
    message:
        WHAT_IT_MAKES
    shell:
        RUN_JOB
