rule download:
    """The archive is no output: Snakemake would delete it, even one placed by hand."""
    input:
        checks=UNPACKED.wait_for,
    output:
        directory(UNPACKED.target),
    log:
        DATA / "logs/download/{name}.log",
    conda:
        ENVIRONMENT
    threads: UNPACKED.threads
    resources:
        **UNPACKED.resources,
    params:
        job=UNPACKED.command,
    message:
        WHAT_IT_MAKES
    shell:
        RUN_JOB


rule generate:
    """Write a stand-in in the real dataset's native format."""
    input:
        checks=GENERATED.wait_for,
    output:
        directory(GENERATED.target),
    log:
        DATA / "logs/generate/{name}.log",
    conda:
        ENVIRONMENT
    threads: GENERATED.threads
    resources:
        **GENERATED.resources,
    params:
        job=GENERATED.command,
    message:
        WHAT_IT_MAKES
    shell:
        RUN_JOB


rule prepare:
    """Sample, normalise and split a dataset. A folder of the user's is read where it lies."""
    input:
        dataset=PREPARED.read(UNPACKED, GENERATED),
        checks=PREPARED.wait_for,
    output:
        manifest=PREPARED.target,
    log:
        DATA / "logs/prepare/{name}.log",
    conda:
        ENVIRONMENT
    threads: PREPARED.threads
    resources:
        **PREPARED.resources,
    params:
        job=PREPARED.command,
    message:
        WHAT_IT_MAKES
    shell:
        RUN_JOB


rule normals:
    """Estimate PCA normals for the regulariser."""
    input:
        shapes=NORMALS.read(PREPARED),
        checks=NORMALS.wait_for,
    output:
        normals=NORMALS.target,
    log:
        DATA / "logs/normals/{name}.log",
    conda:
        ENVIRONMENT
    threads: NORMALS.threads
    resources:
        **NORMALS.resources,
    params:
        job=NORMALS.command,
    message:
        WHAT_IT_MAKES
    shell:
        RUN_JOB
