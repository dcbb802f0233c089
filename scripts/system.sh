#!/bin/bash
# Sourced by the scripts that depend on the distribution. It sets `system` to debian, ubuntu, rhel,
# fedora or other, and `release` to the major version. A derivative, such as Rocky Linux, counts as
# the one that it is made from.

read_os_release() (
	# shellcheck source=/dev/null
	source "${OS_RELEASE:-/etc/os-release}" 2>/dev/null || true
	for known in ubuntu debian rhel fedora other; do
		[[ " ${ID-} ${ID_LIKE-} " != *" $known "* ]] || break
	done
	# Oracle Linux is made from RHEL too, but says so only here.
	[[ ${PLATFORM_ID-} != platform:el* ]] || known=rhel
	version=${VERSION_ID:-0}
	echo "$known ${version%%.*}"
)

# shellcheck disable=SC2034 # they are for the script that sources this
read -r system release < <(read_os_release)
