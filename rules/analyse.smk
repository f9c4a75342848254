ANALYSIS = RESULTS / "cells/{cell}/{transfer}/analysis.json"


rule analyse:
    """Measure a frozen encoder on one dataset."""
    input:
        jobs.inputs(ANALYSIS),
    output:
        ANALYSIS,
    log:
        ANALYSIS.with_name("analysis.log"),
    conda:
        ENVIRONMENT
    threads: THREADS
    resources:
        gpu_jobs=GPU_JOBS,
    params:
        job=jobs.command(ANALYSIS),
    message:
        WHAT_IT_MAKES
    shell:
        RUN_JOB
