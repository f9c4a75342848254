from snakemake.utils import min_version

min_version("9.27")


# common.smk reads config.yaml. `configfile:` would not say where a mistake in it is.
include: "rules/common.smk"
include: "rules/data.smk"
include: "rules/pretrain.smk"
include: "rules/transfer.smk"
include: "rules/answer.smk"
include: "rules/analyse.smk"
include: "rules/report.smk"


rule all:
    default_target: True
    input:
        driver.everything,
        WITHHELD if driver.plan.withheld else [],
    message:
        "everything is made"
