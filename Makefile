# The front door. Nothing here loads a module into this machine's kernel.
#
#   make            the programs and libraries, in build/
#   make module     weave_pmu.ko for the running kernel, or for KDIR
#   make demo       record an OpenCL workload in a guest, and report on it
#   make test       unit, native and guest tests (Linux 6.1 and 6.12)
#   make test-full  also on the newest kernel, and on one with KASAN and lockdep
#   make bench      speed, as ratios to perf's own tools
#   make hardware-check  known kernels on this machine's GPU; needs no perf and no module
#   make fuzz       ten minutes of libFuzzer on each parser
#   make lint       linters and warnings;  make format  mends the layout

KDIR ?= /lib/modules/$(shell uname -r)/build
CMAKE_FLAGS ?=

.PHONY: all module test-programs demo test test-full bench hardware-check fuzz lint format clean
.NOTPARALLEL:

all:
	@scripts/install-deps build
	@cmake -S . -B build -G Ninja --log-level=NOTICE $(CMAKE_FLAGS)
	@cmake --build build

module:
	scripts/build-module $(KDIR) build/kmod/host

test-programs:
	@scripts/install-deps build test vm
	@$(MAKE) --no-print-directory all CMAKE_FLAGS=-DWEAVE_TESTS=ON

demo:
	@scripts/install-deps build vm demo
	@$(MAKE) --no-print-directory all
	@echo "Booting a guest. Without KVM, the demo takes a few minutes."
	@tests/vm/run -- perf-scripts/demo_in_guest.sh build/demo

test: test-programs
	@tests/run 6.1 6.12

test-full: test-programs
	@tests/run 6.1 6.12 latest debug

bench:
	@scripts/install-deps bench
	@$(MAKE) --no-print-directory test-programs
	@/usr/bin/python3 -B tests/bench/mem.py
	@unshare -m /usr/bin/python3 -B tests/bench/record.py
	@unshare -m /usr/bin/python3 -B tests/bench/report.py

hardware-check: all
	@scripts/hardware-check

fuzz:
	@tests/fuzz/run

lint: test-programs
	@scripts/install-deps lint
	@scripts/lint

format:
	@scripts/lint --fix

clean:
	rm -rf build
