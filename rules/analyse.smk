rule analyse:
    """Measure an encoder on one dataset: its gradient norms, t-SNE, drift or arithmetic."""
    input:
        encoder=ANALYSIS.read(ENCODER),
        datasets=ANALYSIS.read(PREPARED, NORMALS),
        features=ANALYSIS.read(FEATURES),
        fitted_model=ANALYSIS.read(SCORE),
        checks=ANALYSIS.wait_for,
    output:
        record=ANALYSIS.target,
    log:
        ANALYSIS.target.with_suffix(".log"),
    conda:
        ENVIRONMENT
    threads: ANALYSIS.threads
    resources:
        **ANALYSIS.resources,
    params:
        job=ANALYSIS.command,
    message:
        WHAT_IT_MAKES
    shell:
        RUN_JOB


rule samples:
    """Picture some clouds, their normals and their views, for the report."""
    input:
        datasets=SAMPLES.read(PREPARED),
        checks=SAMPLES.wait_for,
    output:
        record=SAMPLES.target,
    log:
        SAMPLES.target.with_suffix(".log"),
    conda:
        ENVIRONMENT
    threads: SAMPLES.threads
    resources:
        **SAMPLES.resources,
    params:
        job=SAMPLES.command,
    message:
        WHAT_IT_MAKES
    shell:
        RUN_JOB
