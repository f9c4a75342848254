rule pretrain:
    """Train an encoder on its source, or save an untrained one."""
    input:
        datasets=ENCODER.read(PREPARED),
        normals=ENCODER.read(NORMALS),
        checks=ENCODER.wait_for,
    output:
        record=ENCODER.target,
        weights=ENCODER.target.with_suffix(".safetensors"),
    log:
        ENCODER.target.with_suffix(".log"),
    conda:
        ENVIRONMENT
    threads: ENCODER.threads
    resources:
        **ENCODER.resources,
    params:
        job=ENCODER.command,
    message:
        WHAT_IT_MAKES
    shell:
        RUN_JOB


use rule pretrain as fetch_image_network with:
    wildcard_constraints:
        cell="imagenet/efficientnet_b0/[^/]+/[^/]+",


ruleorder: fetch_image_network > pretrain
