FIGURE = RESULTS / "records/figures/{name}.json"
TABLE = RESULTS / "records/tables/{name}.json"
METRICS = RESULTS / "records/metrics.json"
REPORT = RESULTS / "records/report.json"
WITHHELD = RESULTS / "records/withheld"


rule figure:
    """Draw a figure, with its data beside it."""
    input:
        jobs.inputs(FIGURE),
    output:
        FIGURE,
        report(RESULTS / "figures/{name}.png", category="Figures", labels={"exhibit": "{name}"}),
        multiext(str(RESULTS / "figures/{name}"), ".pdf", ".csv"),
    log:
        FIGURE.with_suffix(".log"),
    conda:
        ENVIRONMENT
    threads: jobs.threads(FIGURE)
    resources:
        **jobs.resources(FIGURE),
    params:
        job=jobs.command(FIGURE),
    message:
        WHAT_IT_MAKES
    shell:
        RUN_JOB


rule table:
    """Write a table in three formats."""
    input:
        jobs.inputs(TABLE),
    output:
        TABLE,
        report(RESULTS / "tables/{name}.csv", category="Tables", labels={"exhibit": "{name}"}),
        multiext(str(RESULTS / "tables/{name}"), ".md", ".tex"),
    log:
        TABLE.with_suffix(".log"),
    conda:
        ENVIRONMENT
    threads: jobs.threads(TABLE)
    resources:
        **jobs.resources(TABLE),
    params:
        job=jobs.command(TABLE),
    message:
        WHAT_IT_MAKES
    shell:
        RUN_JOB


rule metrics:
    """Gather every score of the chosen exhibits."""
    input:
        jobs.inputs(METRICS),
    output:
        METRICS,
        report(RESULTS / "metrics.csv", category="Scores"),
        report(RESULTS / "comparisons.csv", category="Scores"),
    log:
        METRICS.with_suffix(".log"),
    conda:
        ENVIRONMENT
    threads: jobs.threads(METRICS)
    resources:
        **jobs.resources(METRICS),
    params:
        job=jobs.command(METRICS),
    message:
        WHAT_IT_MAKES
    shell:
        RUN_JOB


rule build_report:
    """Put the exhibits on one page."""
    input:
        jobs.inputs(REPORT),
    output:
        REPORT,
        report(RESULTS / "report.html", category="Report"),
    log:
        REPORT.with_suffix(".log"),
    conda:
        ENVIRONMENT
    threads: jobs.threads(REPORT)
    resources:
        **jobs.resources(REPORT),
    params:
        job=jobs.command(REPORT),
    message:
        WHAT_IT_MAKES
    shell:
        RUN_JOB


rule withheld:
    """Fail the run once all else is made, because a licensed dataset is missing."""
    input:
        jobs.plan.outputs,
    output:
        WITHHELD,
    log:
        WITHHELD.with_suffix(".log"),
    retries: 0
    conda:
        ENVIRONMENT
    params:
        reasons=jobs.plan.withheld,
    message:
        "a licensed dataset is missing"
    shell:
        "printf '%s\\n' {params.reasons:q} >{log:q}; exit 1"
