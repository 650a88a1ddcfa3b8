# shellcheck shell=bash disable=SC2034
# Variables and functions for every script. Sourcing it keeps the working directory.

set -euo pipefail

top=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cpu_count=$(getconf _NPROCESSORS_ONLN)
export PG_CONFIG=${PG_CONFIG:-pg_config}

log_message() {
	printf '%s\n' "$@" >&2
}

die() {
	log_message "$@"
	exit 1
}

has_command() {
	command -v "$1" >/dev/null
}

# Prints the name of the first of gcc and gcc-16 that is GCC 16 or later. Fails if neither is.
find_compiler() {
	local compiler version
	for compiler in gcc gcc-16; do
		version=$("$compiler" -E -P -xc - <<<__GNUC__ 2>/dev/null) || continue
		if [[ $version =~ [0-9]+ && ${BASH_REMATCH[0]} -ge 16 ]]; then
			echo "$compiler"
			return
		fi
	done
	return 1
}

get_pg_major() {
	"$PG_CONFIG" --version | sed -E 's/^[^0-9]*([0-9]+).*/\1/'
}

# Prints the directory of pg_regress, the isolation tester and the TAP modules.
get_pg_test_directory() {
	echo "$(dirname "$("$PG_CONFIG" --pgxs)")/../test"
}

# Prints a Python that can run the demo. The one on PATH may not see the distribution's packages.
find_demo_python() {
	local python
	for python in python3 /usr/bin/python3; do
		"$python" -c 'import dateutil.parser, sys; sys.exit(sys.version_info < (3, 10))' 2>/dev/null &&
			echo "$python" && return
	done
	return 1
}
