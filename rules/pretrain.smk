ENCODER = RESULTS / "cells/{cell}/encoder.json"


rule pretrain:
    """Train an encoder on its source, or save an untrained one."""
    input:
        jobs.inputs(ENCODER),
    output:
        ENCODER,
        ENCODER.with_suffix(".safetensors"),
    log:
        ENCODER.with_suffix(".log"),
    conda:
        ENVIRONMENT
    threads: THREADS
    resources:
        gpu_jobs=GPU_JOBS,
    params:
        job=jobs.command(ENCODER),
    message:
        WHAT_IT_MAKES
    shell:
        RUN_JOB
