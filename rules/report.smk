WITHHELD = RESULTS / "records/withheld"


rule figure:
    """Draw a figure, with its data beside it."""
    input:
        scores=FIGURE.read(SCORE, RIVAL, FINAL),
        analyses=FIGURE.read(ANALYSIS),
        datasets=FIGURE.read(PREPARED),
        checks=FIGURE.wait_for,
    output:
        record=FIGURE.target,
        png=report(RESULTS / "figures/{name}.png", category="Figures", labels={"exhibit": "{name}"}),
        pdf=RESULTS / "figures/{name}.pdf",
        csv=RESULTS / "figures/{name}.csv",
    log:
        FIGURE.target.with_suffix(".log"),
    conda:
        ENVIRONMENT
    threads: FIGURE.threads
    resources:
        **FIGURE.resources,
    params:
        job=FIGURE.command,
    message:
        WHAT_IT_MAKES
    shell:
        RUN_JOB


rule table:
    """Write a table in three formats."""
    input:
        scores=TABLE.read(SCORE, RIVAL, FINAL),
        analyses=TABLE.read(ANALYSIS),
        checks=TABLE.wait_for,
    output:
        record=TABLE.target,
        csv=report(RESULTS / "tables/{name}.csv", category="Tables", labels={"exhibit": "{name}"}),
        markdown=RESULTS / "tables/{name}.md",
        latex=RESULTS / "tables/{name}.tex",
    log:
        TABLE.target.with_suffix(".log"),
    conda:
        ENVIRONMENT
    threads: TABLE.threads
    resources:
        **TABLE.resources,
    params:
        job=TABLE.command,
    message:
        WHAT_IT_MAKES
    shell:
        RUN_JOB


rule metrics:
    """Gather every score of the chosen exhibits."""
    input:
        scores=METRICS.read(SCORE),
        checks=METRICS.wait_for,
    output:
        record=METRICS.target,
        scores=report(RESULTS / "metrics.csv", category="Scores"),
        comparisons=report(RESULTS / "comparisons.csv", category="Scores"),
    log:
        METRICS.target.with_suffix(".log"),
    conda:
        ENVIRONMENT
    threads: METRICS.threads
    resources:
        **METRICS.resources,
    params:
        job=METRICS.command,
    message:
        WHAT_IT_MAKES
    shell:
        RUN_JOB


rule build_report:
    """Put the exhibits on one page."""
    input:
        exhibits=REPORT.read(FIGURE, TABLE),
        metrics=REPORT.read(METRICS),
        samples=REPORT.read(SAMPLES),
        checks=REPORT.wait_for,
    output:
        record=REPORT.target,
        page=report(RESULTS / "report.html", category="Report"),
    log:
        REPORT.target.with_suffix(".log"),
    conda:
        ENVIRONMENT
    threads: REPORT.threads
    resources:
        **REPORT.resources,
    params:
        job=REPORT.command,
    message:
        WHAT_IT_MAKES
    shell:
        RUN_JOB


rule withheld:
    """Fail the run once all else is made, because a licensed dataset is missing."""
    input:
        driver.everything,
    output:
        WITHHELD,
    log:
        WITHHELD.with_suffix(".log"),
    retries: 0
    conda:
        ENVIRONMENT
    params:
        reasons=driver.plan.withheld,
    message:
        "a licensed dataset is missing"
    shell:
        "printf '%s\\n' {params.reasons:q} >{log:q}; exit 1"
