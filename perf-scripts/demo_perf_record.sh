#!/bin/bash
# Records a GPU program with stock perf on this machine, and prints a count per event.
#
# Usage: demo_perf_record.sh [APP [ARGS...]]     (default: the OpenCL example)
#
#   PERF         the perf to use
#   OUTPUT_DIR   where perf.data goes (default: the current folder)
#   ROCPROFV3    a rocprofv3 that emits to the module, to use in place of `perf weave run`
#   SUDO_SCRIPT  a wrapper to run under sudo; it is given the command to run as root
#
# perf needs root here, so APP runs as root too.
set -euo pipefail

fail() {
	echo "demo_perf_record.sh: $*" >&2
	exit 1
}

here=$(dirname "$(readlink -f "$0")")
built=$here/../build/bin:$here/../../bin
find_program() {
	PATH=$built:$PATH command -v "$1" || fail "cannot find $1. $2"
}

if [[ ${1-} == -h || ${1-} == --help ]]; then
	sed -n '2,/^set /s/^# \?//p' "$0"
	exit
fi

perf=$(find_program "${PERF:-perf}" "Install linux-perf, or set PERF.")
weave=$(find_program perf-weave "Run make first.")
output=${OUTPUT_DIR:-.}/perf.data
if (($# == 0)); then
	example=$(find_program weave-example-opencl "Run make first, or name a program.")
	set -- "$example"
fi

launcher=("$weave" run)
if [[ -n ${ROCPROFV3-} ]]; then
	rocprof=$(find_program "$ROCPROFV3" "Check ROCPROFV3.")
	launcher=(env ROCPROF_OUTPUT_FORMAT=PERF_USER_EVENTS "$rocprof")
fi

[[ -e /dev/amdgpu_pmu_trace ]] || fail "the module is not loaded. Run 'sudo modprobe weave_pmu'."

as_root=()
((EUID == 0)) || as_root+=(sudo)
[[ -z ${SUDO_SCRIPT-} ]] || as_root+=("$SUDO_SCRIPT")

# A global -F would apply to the tracepoints too, and perf would keep only some of their records. So
# the rate is set on the sampling event alone.
events=(-e cpu-clock/freq=499/ -e 'amdgpu_pmu:*' -e 'weave:*')
counter=amdgpu_pmu/config=0x23/
probe=$("${as_root[@]}" "$perf" stat -a -x, -e "$counter" -- true 2>&1 || true)
if [[ $probe =~ (^|$'\n')[0-9]+,.*$counter ]]; then
	events+=(-e "$counter")
else
	echo "Recording without $counter: nothing feeds it. 'sudo perf weave serve' does." >&2
fi

mkdir -p "$(dirname "$output")"
status=0
"${as_root[@]}" "$perf" record "${events[@]}" -c 1000000 -a -m 8M -o "$output" -- \
	"${launcher[@]}" --kernel-trace --hsa-trace --hip-trace -- "$@" || status=$?
[[ -s $output ]] || fail "perf wrote no recording."
((EUID == 0)) || "${as_root[@]}" chown "$(id -u):$(id -g)" "$output"

"$weave" info -i "$output"
printf '\nThe recording is %s. To read it: perf weave report -i %q\n' "$output" "$output"
exit "$status"
