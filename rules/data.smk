UNPACKED = DATA / "unpacked/{name}"
GENERATED = DATA / "generated/{name}"
PREPARED = DATA / "prepared/{name}/manifest.json"
NORMALS = DATA / "normals/{name}.npy"


rule download:
    """The archive is no output: Snakemake would delete it, even one placed by hand."""
    input:
        jobs.inputs(UNPACKED),
    output:
        directory(UNPACKED),
    log:
        DATA / "logs/download/{name}.log",
    conda:
        ENVIRONMENT
    threads: jobs.threads(UNPACKED)
    resources:
        **jobs.resources(UNPACKED),
    params:
        job=jobs.command(UNPACKED),
    message:
        WHAT_IT_MAKES
    shell:
        RUN_JOB


rule generate:
    """Write a stand-in in the real dataset's native format."""
    input:
        jobs.inputs(GENERATED),
    output:
        directory(GENERATED),
    log:
        DATA / "logs/generate/{name}.log",
    conda:
        ENVIRONMENT
    threads: jobs.threads(GENERATED)
    resources:
        **jobs.resources(GENERATED),
    params:
        job=jobs.command(GENERATED),
    message:
        WHAT_IT_MAKES
    shell:
        RUN_JOB


rule prepare:
    """Sample, normalise and split a dataset."""
    input:
        jobs.inputs(PREPARED),
    output:
        PREPARED,
    log:
        DATA / "logs/prepare/{name}.log",
    conda:
        ENVIRONMENT
    threads: jobs.threads(PREPARED)
    resources:
        **jobs.resources(PREPARED),
    params:
        job=jobs.command(PREPARED),
    message:
        WHAT_IT_MAKES
    shell:
        RUN_JOB


rule normals:
    """Estimate PCA normals for the regulariser."""
    input:
        jobs.inputs(NORMALS),
    output:
        NORMALS,
    log:
        DATA / "logs/normals/{name}.log",
    conda:
        ENVIRONMENT
    threads: jobs.threads(NORMALS)
    resources:
        **jobs.resources(NORMALS),
    params:
        job=jobs.command(NORMALS),
    message:
        WHAT_IT_MAKES
    shell:
        RUN_JOB
