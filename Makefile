# The front door. Nothing here loads a module into this machine's kernel.
#
#   make                 the programs and libraries, in build/
#   make install         into PREFIX (/usr/local), under DESTDIR;  make uninstall
#   make deb             perf-weave and perf-weave-dkms, in build/deb
#   make rpm             the same two for RHEL, in build/rpm
#   make bundle          one archive that runs on any Linux with glibc 2.28, and the wheel
#   make module          weave_pmu.ko for the running kernel, or for KDIR
#   make demo            record an OpenCL workload, here and in a guest, and report on it
#   make test            unit, native and guest tests (Linux 6.1, and some on 6.12)
#   make test-full       also every guest test on every kernel, stress, and the packages
#   make hardware-check  known kernels on this machine's GPU; needs no perf and no module
#   make bench           speed, as ratios to peers
#   make fuzz            libFuzzer on each parser
#   make lint            linters and warnings;  make format  mends the layout

PREFIX ?= /usr/local
KDIR ?= /lib/modules/$(shell uname -r)/build
CMAKE_FLAGS ?=
export DESTDIR

.PHONY: all install uninstall bundle deb rpm module test-programs demo test test-full hardware-check bench \
	fuzz lint format clean
.NOTPARALLEL:

all:
	@scripts/install-deps build
	@scripts/configure build $(CMAKE_FLAGS)
	@cmake --build build

install: all
	@cmake --install build --prefix '$(abspath $(PREFIX))'
	@if [ -z '$(DESTDIR)' ] && [ "$$(id -u)" = 0 ]; then ldconfig; fi

uninstall: all
	@packaging/uninstall '$(CURDIR)/build' '$(abspath $(PREFIX))'

deb:
	@scripts/install-deps build deb
	@mkdir -p build/deb
	DEB_FOLDER=build/deb dpkg-buildpackage --no-check-builddeps -T binary
	@dh_clean

rpm:
	@scripts/install-deps build rpm
	rpmbuild -bb --nodeps --build-in-place --define '_topdir $(CURDIR)/build/rpm' \
		--define '_rpmdir $(CURDIR)/build/rpm' packaging/perf-weave.spec

bundle:
	@scripts/install-deps bundle
	@packaging/bundle/build

module:
	scripts/build-module $(KDIR) build/kmod/host

test-programs:
	@scripts/install-deps build test vm
	@$(MAKE) --no-print-directory all CMAKE_FLAGS=-DWEAVE_TESTS=ON

demo:
	@scripts/install-deps build demo
	@$(MAKE) --no-print-directory all
	@perf-scripts/demo_native.sh build/demo
	@perf-scripts/demo_start_guest.sh build/demo

test: test-programs
	@tests/run unit sanitized native 6.1 6.12:dependent

test-full: test-programs
	@tests/run unit sanitized native pythons dataframes 5.10 6.1 6.12 latest debug stress many-cpus \
		firefox large-pages long packages bundle arm64

hardware-check: all
	@scripts/hardware-check -o build/hardware-check.tar.gz

bench:
	@scripts/install-deps bench
	@$(MAKE) --no-print-directory test-programs
	@/usr/bin/python3 -B tests/bench/imports.py
	@/usr/bin/python3 -B tests/bench/mem.py
	@/usr/bin/python3 -B tests/bench/pages.py
	@unshare -m /usr/bin/python3 -B tests/bench/overhead.py
	@unshare -m /usr/bin/python3 -B -m pytest -qs tests/system/test_predictions.py -k within_a_tenth
	@unshare -m /usr/bin/python3 -B tests/bench/python.py
	@unshare -m /usr/bin/python3 -B tests/bench/record.py
	@unshare -m /usr/bin/python3 -B tests/bench/report.py
	@unshare -m /usr/bin/python3 -B tests/bench/top.py

fuzz:
	@tests/fuzz/run

lint: test-programs
	@scripts/install-deps lint
	@scripts/lint

format:
	@scripts/lint --fix

clean:
	rm -rf build
