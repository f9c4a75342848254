FEATURES = RESULTS / "cells/{cell}/{transfer}/features.json"
ANALYSIS = RESULTS / "cells/{cell}/{transfer}/analysis.json"
SAMPLES = RESULTS / "records/samples.json"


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
    threads: jobs.threads(ANALYSIS)
    resources:
        **jobs.resources(ANALYSIS),
    params:
        job=jobs.command(ANALYSIS),
    message:
        WHAT_IT_MAKES
    shell:
        RUN_JOB


rule samples:
    """Picture some clouds, their normals and their views, for the report."""
    input:
        jobs.inputs(SAMPLES),
    output:
        SAMPLES,
    log:
        SAMPLES.with_suffix(".log"),
    conda:
        ENVIRONMENT
    threads: jobs.threads(SAMPLES)
    resources:
        **jobs.resources(SAMPLES),
    params:
        job=jobs.command(SAMPLES),
    message:
        WHAT_IT_MAKES
    shell:
        RUN_JOB


rule extract:
    """Pool the first and last layers, for the SVM and t-SNE."""
    input:
        jobs.inputs(FEATURES),
    output:
        FEATURES,
        FEATURES.with_suffix(".safetensors"),
    log:
        FEATURES.with_name("features.log"),
    conda:
        ENVIRONMENT
    threads: jobs.threads(FEATURES)
    resources:
        **jobs.resources(FEATURES),
    params:
        job=jobs.command(FEATURES),
    message:
        WHAT_IT_MAKES
    shell:
        RUN_JOB
