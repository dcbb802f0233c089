#!/bin/bash
# Sourced by the scripts that keep packages in a cache outside the checkout.

cache=${WEAVE_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/perf-weave}

# Private package lists, so that they are fresh without root.
private_apt() {
	local tool=$1
	shift
	"$tool" -o Dir::State::Lists="$cache/apt/lists" -o Dir::Cache="$cache/apt" \
		-o APT::Sandbox::User="$(id -un)" -o Debug::NoLocking=1 "$@"
}

update_lists() {
	mkdir -p "$cache/apt/lists/partial" "$cache/apt/archives/partial"
	private_apt apt-get -qq update
}

# Unpacks packages into the folder $1.
unpack() {
	local into=$1 deb
	shift
	(cd "$into" && private_apt apt-get -qq download "$@")
	for deb in "$into"/*.deb; do
		dpkg -x "$deb" "$into"
		rm "$deb"
	done
}

# Installs conda-forge's packages into the folder $1, unless they are there. $2 says what they are.
# Further arguments go to micromamba. Without micromamba, it ends the script.
install_from_conda() {
	local dir=$1 what=$2 lock
	shift 2
	mkdir -p "$cache"
	exec {lock}>"$dir.lock"
	flock "$lock"
	[[ ! -e $dir/ready ]] || return 0
	command -v micromamba >/dev/null || exit 1
	echo "Installing $what from conda-forge in $dir (once)" >&2
	rm -rf "$dir"
	micromamba create -qy -p "$dir" -c conda-forge "$@" >&2
	touch "$dir/ready"
}
