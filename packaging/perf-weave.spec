# `make rpm` builds this in the checkout, and installs what the build needs: scripts/install-deps
# lists those packages.

# The programs keep their few line tables, and a run path may name ROCm's folder.
%global debug_package %{nil}
%global _build_id_links none
%global __brp_check_rpaths %{nil}
# weave-slow-ranks runs in whichever Python has Dask, so it keeps its `env python3`.
%global __brp_mangle_shebangs %{nil}

# The plugins and libraries in this folder are ours alone. The vendors' libraries come from no
# package of the system's, and are needed only where they are used.
%global private %{_prefix}/lib/perf-weave
%global __provides_exclude_from ^%{private}/
%global __requires_exclude_from (cuda|rocm|example-hip)[^/]*$
%if 0%{?rhel} == 8
# There it brings its own fmt.
%global __requires_exclude ^libfmt
%endif

%global module_source %{_usrsrc}/%{name}-%{version}

Name: perf-weave
Version: 0.1.0
Release: 1%{?dist}
Summary: GPU work and the whole machine in stock perf's recordings
# The program is linked with libperf.
License: MIT AND GPL-2.0-only
Recommends: perf, dejavu-sans-fonts
Suggests: %{name}-dkms

%description
"perf weave" records GPU kernels, API calls and counters beside CPU stacks,
network, disks, memory and power, and says why the GPU was idle.

%package dkms
Summary: PMUs and tracepoints that user space feeds, for stock perf
License: MIT OR GPL-2.0-only
BuildArch: noarch
Requires: dkms
Suggests: %{name}

%description dkms
The source of the module weave_pmu, which DKMS builds for each kernel. It
touches no hardware.

%build
make all

%install
make -o all install DESTDIR=%{buildroot} PREFIX=%{_prefix}
# pkg-config looks in lib64 and in share, but not in lib.
mv %{buildroot}%{_prefix}/lib/pkgconfig %{buildroot}%{_datadir}
# rpmbuild would follow the absolute links to perf's scripts, and require what those need.
find %{buildroot}%{private}/perf-core -type l | while read -r link; do
	ln -sfr "%{buildroot}$(readlink "$link")" "$link"
done
install -Dm644 LICENSE %{buildroot}%{_datadir}/licenses/%{name}/LICENSE
mkdir -p %{buildroot}%{module_source}
cp -r dkms.conf kmod %{buildroot}%{module_source}

# udev starts the service when the module is loaded, which may have happened already.
%post
/sbin/ldconfig
if [ -d /run/systemd/system ]; then
	systemctl daemon-reload || :
	[ ! -e /dev/weave_pmu ] || systemctl restart perf-weave.service || :
fi

%preun
[ "$1" != 0 ] || [ ! -d /run/systemd/system ] || systemctl stop perf-weave.service || :

%postun
/sbin/ldconfig
[ ! -d /run/systemd/system ] || systemctl daemon-reload || :

# This comes after the preun of the package that is being replaced, which may have the same version.
%posttrans dkms
dkms add %{name}/%{version} || :
dkms install %{name}/%{version} ||
	echo "perf-weave-dkms: weave_pmu did not build for $(uname -r). It needs that kernel's kernel-devel." >&2
[ ! -d /run/udev ] || udevadm control --reload || :

# The provider holds the module. An upgrade leaves the old one running until it is reloaded.
%preun dkms
if [ "$1" = 0 ] && [ -d /sys/module/weave_pmu ]; then
	[ ! -d /run/systemd/system ] || systemctl stop perf-weave.service 2>/dev/null || :
	rmmod weave_pmu || echo "perf-weave-dkms: weave_pmu is in use, and stays loaded." >&2
fi
dkms remove %{name}/%{version} --all || :

%files
%license %{_datadir}/licenses/%{name}
%doc %{_datadir}/doc/%{name}
%{_bindir}/*
%{_includedir}/weave.h
%{_prefix}/lib/libweave.so*
%{_prefix}/lib*/python3*/*-packages/perf_weave.*
%{_prefix}/lib/systemd/system/perf-weave.service
%{private}
%{_datadir}/bash-completion/completions/perf-weave
%{_datadir}/pkgconfig/weave.pc
%{_mandir}/man1/perf-weave*

%files dkms
%{module_source}
%{_prefix}/lib/udev/rules.d/60-weave-pmu.rules
