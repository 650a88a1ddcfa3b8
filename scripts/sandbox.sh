# shellcheck shell=bash
# A private PostgreSQL installation with the extension in it, and servers that run from it. All of
# it lives in one temporary directory, which is removed on exit, also after a signal.
#
# The server finds its extensions relative to its executable. So the sandbox has copies of the
# executables and symbolic links to the other files, and the real installation is not modified.

# shellcheck source=scripts/lib.sh
. "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

# PostgreSQL refuses to run as root.
as_server_user=()
if [ "$(id -u)" = 0 ]; then
	as_server_user=(setpriv --reuid=nobody --regid="$(id -g nobody)" --clear-groups)
fi

# Runs a command as the servers' user, in a directory which that user can enter.
sandbox_run() {
	(cd "$sandbox/work" && HOME=$PWD TMPDIR=$PWD "${as_server_user[@]}" "$@")
}

sandbox_remove() {
	local pid_file
	trap '' INT TERM HUP PIPE
	while IFS= read -r pid_file; do
		sandbox_run "$bindir/pg_ctl" stop -m immediate -D "${pid_file%/*}" >/dev/null 2>&1 || true
	done < <(find "$sandbox" -name postmaster.pid 2>/dev/null)
	rm -rf "$sandbox"
}

# Mirrors the installation of $PG_CONFIG under the directory $1, and adds a build of the extension,
# or the one that was installed under $TOPK_DESTDIR.
sandbox_install() {
	local root=$1 staged option dir
	staged=${TOPK_DESTDIR:-$("$top/scripts/stage")}
	for option in --sharedir --pkglibdir --libdir; do
		dir=$("$PG_CONFIG" "$option")
		# The system's own libraries are found without help.
		[[ $option = --libdir && $dir = /usr/lib* ]] && continue
		mkdir -p "$root$dir"
		cp -Rsf "$dir/." "$root$dir"
	done
	dir=$("$PG_CONFIG" --bindir)
	mkdir -p "$root$dir"
	cp -Rsf "$dir/." "$root$dir"
	cp --remove-destination "$dir"/{postgres,initdb,pg_ctl,pg_config,pg_upgrade} "$root$dir"
	[[ $("$root$dir/pg_config" --sharedir) -ef $root$("$PG_CONFIG" --sharedir) ]] ||
		sandbox_relocate "$root" "$root$dir"/{postgres,pg_config}
	find "$root" -name 'topk_window[.-]*' -type l -delete
	cp -R "$staged/." "$root"
	cp -R "$staged" "$root/destdir"
	[ -z "${SANITIZE:-}" ] || sandbox_preload_sanitizer "$root$dir"
	chmod -R a+rX "$root"
}

# conda patches its prefix into the executables, over a NUL-padded placeholder, so they are not
# relocatable. Prepends $1 to sharedir and pkglibdir in the executables $2..., using the padding.
sandbox_relocate() {
	root=$1 share=$("$PG_CONFIG" --sharedir) lib=$("$PG_CONFIG" --pkglibdir) perl -0777 -pi -e '
		my $padding = length $ENV{root};
		s/(?<=\0)(\Q$ENV{share}\E|\Q$ENV{lib}\E)\0{$padding}(?=\0)/$ENV{root}$1/g' "${@:2}"
}

# AddressSanitizer must be the first library of any process that loads an instrumented one. It
# must also be initialized first, which early.so ensures: if a malloc() inside newlocale(), in some
# library's constructor, initializes it, glibc's message lock is never released.
sandbox_preload_sanitizer() {
	local compiler
	compiler=$(find_compiler)
	echo 'int early;' | "$compiler" -shared -fPIC -fsanitize=address -Wl,-z,initfirst -xc - \
		-o "$1/early.so"
	mv "$1/postgres" "$1/postgres.real"
	cat >"$1/postgres" <<-EOF
		#!/bin/sh
		export LD_PRELOAD='$("$compiler" -print-file-name=libasan.so) $1/early.so'
		export ASAN_OPTIONS=abort_on_error=1:detect_leaks=0:detect_stack_use_after_return=0
		export UBSAN_OPTIONS=abort_on_error=1:print_stacktrace=1
		exec '$1/postgres.real' "\$@"
	EOF
	chmod +x "$1/postgres"
}

# Sets $sandbox and $bindir, and puts the private programs first on PATH.
sandbox_create() {
	local name
	"$top/scripts/setup" build
	PG_CONFIG=$(command -v "$PG_CONFIG")
	# The caller's PG* variables must not direct a client to another server.
	for name in "${!PG@}"; do
		[[ $name = PG_* ]] || unset "$name"
	done
	sandbox=$(mktemp -d "${TMPDIR:-/tmp}/topk.XXXXXX")
	bindir=$sandbox/pg$("$PG_CONFIG" --bindir)
	trap sandbox_remove EXIT
	chmod 711 "$sandbox"
	mkdir -m 700 "$sandbox/work"
	[ "$(id -u)" != 0 ] || chown nobody "$sandbox/work"
	sandbox_install "$sandbox/pg"
	export PATH=$bindir:$PATH
}

# Starts a server with the given name=value settings, and points the PG* variables at it. It has no
# TCP port, and its socket is in a directory that no other user can enter.
sandbox_start_server() {
	local data setting value
	data=$(sandbox_run mktemp -d "$sandbox/work/db.XXXX")
	sandbox_run initdb -D "$data" -U postgres -A trust -E UTF8 --no-locale --no-sync >/dev/null
	for setting in listen_addresses= "unix_socket_directories=$data" port=5432 fsync=off \
		timezone=UTC "$@"; do
		value=${setting#*=}
		value=${value//\\/\\\\}
		echo "${setting%%=*} = '${value//\'/\'\'}'"
	done >>"$data/postgresql.conf"
	export PGDATA=$data PGHOST=$data PGPORT=5432 PGUSER=postgres PGDATABASE=postgres
	sandbox_run pg_ctl start -l "$data/server.log" >/dev/null ||
		die "The server did not start:" "$(cat "$data/server.log")"
}
