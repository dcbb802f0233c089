#!/bin/bash
# The part of `make demo` that runs in the guest. Usage: demo_in_guest.sh OUTPUT_DIR
set -euo pipefail

export OUTPUT_DIR=$1

perf weave serve --simulate &
provider=$!
trap 'kill "$provider"' EXIT

echo "Compiling the OpenCL kernels once, so that the recording shows them run."
weave-example-training 128 1
"$(dirname "$0")/demo_perf_record.sh" weave-example-training 128
echo
perf weave report --top 8 -i "$OUTPUT_DIR/perf.data"
