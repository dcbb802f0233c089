#!/bin/bash
# The part of `make demo` that needs no module. Usage: demo_native.sh OUTPUT_DIR
set -euo pipefail

top=$(readlink -f "$(dirname "$0")/..")
# shellcheck source=scripts/cache.sh
source "$top/scripts/cache.sh"
PATH=$top/build/bin:$PATH
mkdir -p "$1"
cd "$1"

# The words that go before the example's command, to choose its OpenCL.
opencl=()

can_trace_example() {
	local doctor
	doctor=$("${opencl[@]}" perf-weave doctor 2>&1) || true
	grep -qiE '^ *opencl +ok' <<<"$doctor" || return 1
	echo "Compiling the OpenCL kernels once, so that the recording shows them run."
	"${opencl[@]}" weave-example-training 512 1
}

# RHEL has no OpenCL runtime for CPUs.
use_conda_opencl() {
	local dir=$cache/demo-opencl
	[[ -x $top/build/bin/weave-example-training ]] || return 1
	(install_from_conda "$dir" "an OpenCL loader and PoCL" 'ocl-icd>=2.3' pocl) || return 1
	opencl=(env "LD_LIBRARY_PATH=$dir/lib" "OCL_ICD_VENDORS=$dir/etc/OpenCL/vendors" "PATH=$PATH:$dir/bin")
}

record_example() {
	# When it runs as root, `record` mounts tracefs if that is missing. A mount namespace of our own
	# keeps the demo from leaving that mount behind.
	local private=()
	unshare -m true 2>/dev/null && private=(unshare -m)
	"${private[@]}" perf-weave record -o native.data --user "$(id -un)" -- "${opencl[@]}" weave-example-training
}

if can_trace_example || { use_conda_opencl && can_trace_example; }; then
	record_example
else
	echo "Recording is left out: there is no OpenCL here that can be traced. With micromamba" \
		"installed, the demo would fetch one. What follows was recorded on another machine."
	gzip -dc "$top/tests/fixtures/stalls-dwarf.data.gz" >native.data
	gzip -dc "$top/tests/fixtures/stalls-dwarf.data.weave.gz" >native.data.weave
fi
echo
perf-weave report --top 8 -i native.data
for format in html png pftrace; do
	perf-weave export -i native.data -o "native.$format"
done
echo "These are in $1."
