#!/bin/bash
# Starts the part of `make demo` that runs in a guest, where that can work.
# Usage: demo_start_guest.sh OUTPUT_DIR
set -euo pipefail

top=$(readlink -f "$(dirname "$0")/..")
# shellcheck source=scripts/system.sh
source "$top/scripts/system.sh"

if [[ $system != debian || $(uname -m) != x86_64 ]]; then
	echo "The demo's second half, with stock perf and the module, is left out: its guest boots" \
		"Debian's kernel, and so needs Debian on x86-64. 'make module' builds the module for this machine."
	exit 0
fi
"$top/scripts/install-deps" vm
echo "Now stock perf and the module, in a guest. Without KVM, this takes a minute or two."
"$top/tests/vm/run" -- "$top/perf-scripts/demo_in_guest.sh" "$1"
