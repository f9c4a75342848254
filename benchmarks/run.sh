#!/usr/bin/env bash
# Rewrites the named figures in this folder, or all of them. Run it on a quiet machine.
# RACE names the yardstick's script, which is not part of this repository.
set -euo pipefail
cd "$(dirname "$0")/.."
python=.venv/bin/python
with_engines=.venv-engines/bin/python

as_a_job() { MALLOC_MMAP_MAX_=0 MALLOC_TRIM_THRESHOLD_=17179869184 OMP_NUM_THREADS=1 "$@"; }

for name in ${@:-agreement encoders steps peers data pipeline fork_server large_batch detectors}; do
  case $name in
  agreement)
    for options in "" --bf16 "--threads 2" "--points 2048"; do
      [ -z "${RACE:-}" ] || $python "$RACE" check $options
    done
    ;;
  encoders) [ -z "${RACE:-}" ] || $python benchmarks/encoders.py "$RACE" | tee benchmarks/encoders.csv ;;
  steps) as_a_job $python benchmarks/steps.py | tee benchmarks/steps.csv ;;
  detectors)
    [ -z "${POINTTRANSFER_REAL_DATA:-}" ] ||
      as_a_job $python benchmarks/detectors.py "$POINTTRANSFER_REAL_DATA" | tee benchmarks/detectors.csv
    ;;
  peers | data) as_a_job $with_engines "benchmarks/$name.py" | tee "benchmarks/$name.csv" ;;
  *) $python "benchmarks/$name.py" | tee "benchmarks/$name.csv" ;;
  esac
done
