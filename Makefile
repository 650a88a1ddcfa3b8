# make, make install, make installcheck    the usual PGXS targets; they honour PG_CONFIG and DESTDIR
# make demo, make psql, make test          use a temporary server and install nothing into yours
# make format, make lint, make dist, make deb
#
# docs/install.md describes them all.

top := $(dir $(firstword $(MAKEFILE_LIST)))

# $(call find_files,DIRECTORY,PATTERN): the matching files at any depth, sorted, relative to $(top).
find_files = $(sort $(patsubst $(top)%,%,$(wildcard $(top)$(1)/$(2))) \
	$(foreach d,$(wildcard $(top)$(1)/*/.),$(call find_files,$(d:$(top)%/.=%),$(2))))

EXTENSION = topk_window
EXTVERSION := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" $(top)$(EXTENSION).control)

# The directories of src/. Each uses only those before it, and the install script has this order.
LAYERS = sketch common types scan storage definition aggregate capture refresh maintenance query \
	federation bgworker commands
SQL_PARTS := src/module.sql $(foreach layer,$(LAYERS),$(call find_files,src/$(layer),*.sql))
SOURCES := $(call find_files,src,*.c)

MODULE_big = $(EXTENSION)
OBJS := $(SOURCES:.c=.o)
DATA := $(call find_files,upgrade,*.sql)
DATA_built = $(EXTENSION)--$(EXTVERSION).sql
PG_CPPFLAGS = -I$(top)src
SHLIB_LINK = -lm
SHLIB_EXPORTS = exports.txt
EXTRA_CLEAN = build $(SHLIB_EXPORTS) $(OBJS:.o=.d)

REGRESS := $(basename $(notdir $(call find_files,sql,*.sql)))
REGRESS_OPTS = --load-extension=$(EXTENSION) --encoding=UTF8 --no-locale
ISOLATION := $(basename $(notdir $(call find_files,test/isolation/specs,*.spec)))
ISOLATION_OPTS = $(REGRESS_OPTS) --inputdir=$(top)test/isolation

# Bitcode serves only JIT inlining. It would double the build's time, and make it need clang.
override with_llvm = no

PG_CONFIG ?= pg_config
export PG_CONFIG
PGXS := $(wildcard $(shell $(PG_CONFIG) --pgxs 2>/dev/null))

ifdef PGXS
include $(PGXS)
else
all install installcheck:
	@echo 'PostgreSQL was not found. Run scripts/setup, or set PG_CONFIG.' >&2; exit 1
clean:
	rm -rf build
endif

# A server's compiler may be too old, or absent as conda's is. CC=... on the command line wins.
is_supported_compiler = $(shell echo __GNUC__ | $(1) -E -P -xc - 2>/dev/null | awk '$$1 + 0 >= 16')
ifeq ($(call is_supported_compiler,$(CC)),)
CC := $(firstword $(foreach c,gcc gcc-16,$(if $(call is_supported_compiler,$(c)),$(c))) gcc)
ifeq ($(call is_supported_compiler,$(CC)),)
check_compiler = $(error topk_window needs GCC 16 or later, and CC is "$(CC)" \
	($(or $(shell $(CC) --version 2>/dev/null | head -n 1),not found)). \
	Put a newer gcc on PATH or pass CC=/path/to/gcc. docs/install.md says where to get one)
endif
endif

# conda's server names gawk, which it does not install, and includes xlocale.h, which glibc 2.26
# merged into locale.h. An empty header replaces it.
ifneq ($(findstring -conda-,$(host_tuple)),)
AWK = awk
override CPPFLAGS += -idirafter build/include
$(OBJS): | build/include/xlocale.h
build/include/xlocale.h:
	mkdir -p $(@D) && touch $@
endif

# The server's own flags ask for C89's placement of declarations.
override CFLAGS += -std=gnu23 -Wno-declaration-after-statement

# Otherwise an aggregate's time moves by 5% with where its step function happens to fall.
override CFLAGS += -falign-functions=64

# Only the symbols in $(SHLIB_EXPORTS) can be interposed, so calls to the others may be inlined.
override CFLAGS += -fno-semantic-interposition

# The sketch core does not include pg_config.h, so pass on the server's USE_ASSERT_CHECKING.
src/sketch/%.o: override CPPFLAGS += \
	$(shell grep -qs 'define USE_ASSERT_CHECKING 1' $(includedir_server)/pg_config.h && \
		echo -DUSE_ASSERT_CHECKING=1)

src/module.o: override CPPFLAGS += -DTOPK_VERSION='"$(EXTVERSION)"'
src/module.o: $(EXTENSION).control

# A build in another directory takes only sources from this one, never its objects.
VPATH =
vpath %.c $(top)
vpath %.control $(top)

%.o: %.c
	@$(check_compiler)mkdir -p $(@D)
	$(CC) $(CFLAGS) $(CPPFLAGS) -MMD -MP -MT '$@ $*.bc' -c -o $@ $<

-include $(OBJS:.o=.d)

# The library exports its SQL-callable functions and those declared "extern PGDLLEXPORT". The
# former are read from the objects, because macros define some of them.
$(SHLIB_EXPORTS): $(OBJS)
	symbols=$$(nm -Pg $^) && { echo Pg_magic_func; \
		echo "$$symbols" | sed -n 's/^_*\(pg_finfo_\([^ ]*\)\) T .*/\1 \2/p' | tr ' ' '\n'; \
		sed -n 's/^extern PGDLLEXPORT .*[ *]\([^ *]*\)(.*/\1/p' $(addprefix $(top),$(SOURCES)); } >$@

# The directories are prerequisites so that removing a part rebuilds the script.
$(DATA_built): $(addprefix $(top),$(SQL_PARTS) $(sort $(dir $(SQL_PARTS))))
	awk 'FNR == 1 && NR > 1 { print "" } { print }' $(filter %.sql,$^) </dev/null >$@

# The demo's options reach it as they were typed, with no expansion by make or a shell.
DEMO_OPTIONS = FILE ITEM TIME WEIGHT DISTINCT K TIME_ZONE TIME_FORMAT DATE_ORDER ENCODING QUOTES DURATION RATE
$(foreach o,$(DEMO_OPTIONS),$(if $(value $(o)),$(eval override export $(o) := $$(value $(o)))))

.PHONY: stage demo psql test format lint dist deb

demo:
	@scripts/demo/run

stage:
	@scripts/stage >/dev/null

psql:
	@scripts/cluster psql

test:
	@scripts/test $(TESTS)

format:
	@scripts/lint --fix

lint:
	@scripts/lint

dist deb:
	@scripts/package $@ $(EXTENSION)-$(EXTVERSION)

-include $(wildcard test/unit/rules.mk test/fuzz/rules.mk test/soak/rules.mk test/clients/rules.mk bench/rules.mk)
