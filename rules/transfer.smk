SCORE = RESULTS / "cells/{cell}/{transfer}/metrics.json"


rule transfer:
    """Fit one protocol on one target, and score it."""
    input:
        jobs.inputs(SCORE),
    output:
        SCORE,
    log:
        SCORE.with_name("transfer.log"),
    conda:
        ENVIRONMENT
    threads: jobs.threads(SCORE)
    resources:
        **jobs.resources(SCORE),
    params:
        job=jobs.command(SCORE),
    message:
        WHAT_IT_MAKES
    shell:
        RUN_JOB
