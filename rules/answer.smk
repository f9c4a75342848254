rule rival:
    """Fit and score a candidate that has no network. It also leaves a model.safetensors."""
    input:
        datasets=RIVAL.read(PREPARED),
        checks=RIVAL.wait_for,
    output:
        record=RIVAL.target,
    log:
        RIVAL.target.with_suffix(".log"),
    conda:
        ENVIRONMENT
    threads: RIVAL.threads
    resources:
        **RIVAL.resources,
    params:
        job=RIVAL.command,
    message:
        WHAT_IT_MAKES
    shell:
        RUN_JOB


rule final_model:
    """Choose among a target's candidates, and fit the winner again on all the labels."""
    input:
        candidates=FINAL.read(SCORE, RIVAL),
        datasets=FINAL.read(PREPARED),
        checks=FINAL.wait_for,
    output:
        record=FINAL.target,
        model=FINAL.target.with_name("model.safetensors"),
    log:
        FINAL.target.with_suffix(".log"),
    conda:
        ENVIRONMENT
    threads: FINAL.threads
    resources:
        **FINAL.resources,
    params:
        job=FINAL.command,
    message:
        WHAT_IT_MAKES
    shell:
        RUN_JOB
