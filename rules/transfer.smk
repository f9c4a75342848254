rule extract:
    """Pool the first and last layers, for the SVM and t-SNE."""
    input:
        encoder=FEATURES.read(ENCODER),
        datasets=FEATURES.read(PREPARED),
        checks=FEATURES.wait_for,
    output:
        record=FEATURES.target,
        features=FEATURES.target.with_suffix(".safetensors"),
    log:
        FEATURES.target.with_suffix(".log"),
    conda:
        ENVIRONMENT
    threads: FEATURES.threads
    resources:
        **FEATURES.resources,
    params:
        job=FEATURES.command,
    message:
        WHAT_IT_MAKES
    shell:
        RUN_JOB


rule transfer:
    """Fit one protocol on one target, and score it. Most also leave a model.safetensors."""
    input:
        encoder=SCORE.read(ENCODER),
        datasets=SCORE.read(PREPARED),
        features=SCORE.read(FEATURES),
        fitted_model=SCORE.read(SCORE),
        rivals=SCORE.read(RIVAL),
        checks=SCORE.wait_for,
    output:
        record=SCORE.target,
    log:
        SCORE.target.with_name("transfer.log"),
    conda:
        ENVIRONMENT
    threads: SCORE.threads
    resources:
        **SCORE.resources,
    params:
        job=SCORE.command,
    message:
        WHAT_IT_MAKES
    shell:
        RUN_JOB
