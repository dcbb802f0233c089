#!/bin/bash
# The part of `make demo` that needs no module. Usage: demo_native.sh OUTPUT_DIR
set -euo pipefail

PATH=$(dirname "$(readlink -f "$0")")/../build/bin:$PATH
mkdir -p "$1"
cd "$1"

echo "Compiling the OpenCL kernels once, so that the recording shows them run."
weave-example-training 512 1
# When it runs as root, `record` mounts tracefs if that is missing. A mount namespace of our own
# keeps the demo from leaving that mount behind.
private=()
unshare -m true 2>/dev/null && private=(unshare -m)
"${private[@]}" perf-weave record -o native.data --user "$(id -un)" -- weave-example-training
echo
perf-weave report --top 8 -i native.data
for format in html png pftrace; do
	perf-weave export -i native.data -o "native.$format"
done
echo "These are in $1."
