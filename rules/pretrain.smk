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
    threads: jobs.threads(ENCODER)
    resources:
        **jobs.resources(ENCODER),
    params:
        job=jobs.command(ENCODER),
    message:
        WHAT_IT_MAKES
    shell:
        RUN_JOB


use rule pretrain as fetch_image_network with:
    wildcard_constraints:
        cell="imagenet/efficientnet_b0/[^/]+/[^/]+",


ruleorder: fetch_image_network > pretrain
