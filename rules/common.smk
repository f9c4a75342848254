from pointtransfer.study.jobs import Jobs

jobs = Jobs(workflow)

DATA = jobs.plan.config.data_dir
RESULTS = jobs.plan.results
THREADS = jobs.plan.config.threads
ENVIRONMENT = "../envs/pointtransfer.yaml"
WHAT_IT_MAKES = "{rule}: {output[0]}"
RUN_JOB = "{params.job:q} --threads {threads} --log {log:q}"

# Jobs take turns on the GPU, unless `--resources gpu_jobs=N` lets more of them share it.
GPU_JOBS = int(jobs.on_gpu)
if "gpu_jobs" not in workflow.global_resources:
    workflow.register_resource("gpu_jobs", 1)


wildcard_constraints:
    name="[^/]+",
    cell="[^/]+(/[^/]+){3}",
    transfer="[^/]+/[^/]+",


onstart:
    jobs.warm_up()
