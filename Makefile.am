# One Makefile for the whole tree. Each part adds to these variables in build-aux/make.

AM_CPPFLAGS = -include config.h -I$(srcdir)/lib -I$(builddir)/lib $(INIH_CFLAGS) \
	-DBINDIR='"$(bindir)"' -DPKGLIBEXECDIR='"$(pkglibexecdir)"' -DPKGDATADIR='"$(pkgdatadir)"'
AM_CFLAGS = $(CORDON_CFLAGS) $(SANITIZER_FLAGS)
AM_LDFLAGS = $(CORDON_LDFLAGS) -pie
# For the programs whose start-up time matters.
WRAPPER_LINKFLAGS = $(CORDON_LDFLAGS) $(STATIC_LDFLAGS)
ARFLAGS = cr

# What every program links, last.
CORE_LIBS = libpolicy.a libbase.a $(INIH_LIBS)

bin_PROGRAMS =
pkglibexec_PROGRAMS =
pkglibexec_SCRIPTS =
noinst_PROGRAMS =
noinst_LIBRARIES =
dist_man_MANS =
dist_pkgdata_DATA =
BUILT_SOURCES =
CLEANFILES =
# Preprocessor flags that clang-tidy needs for other libraries' headers.
LINT_INCLUDES =
# The libraries that the fuzzers need beside ours.
FUZZ_LIBS = $(INIH_LIBS)
# Unit tests are named unit/NAME. Anything else here is a helper of the command tests.
check_PROGRAMS =
EXTRA_DIST = LICENSE README.md bootstrap docs examples tests/run tests/helpers tests/bench \
	tests/examples tests/fuzz tests/lab build-aux/packages build-aux/lint

include build-aux/make/core.am
include build-aux/make/process.am
include build-aux/make/cgroup.am
include build-aux/make/image.am
include build-aux/make/vm.am
include build-aux/make/net.am
include build-aux/make/wasi.am
include build-aux/make/snap.am
include build-aux/make/hold.am
include build-aux/make/trace.am
include build-aux/make/otel.am
include build-aux/make/probe.am
include build-aux/make/install.am

TEST_ENVIRONMENT = CORDON_BUILD='$(abs_builddir)'

# Enough to show that the archive is whole.
AM_DISTCHECK_CONFIGURE_FLAGS = SUITES='unit cordon.bats'

check-local: $(check_PROGRAMS)
	$(TEST_ENVIRONMENT) $(srcdir)/tests/run $(SUITES)

test-programs: all
	$(MAKE) $(AM_MAKEFLAGS) $(check_PROGRAMS)

# BENCH picks benchmarks by name.
bench: test-programs
	$(TEST_ENVIRONMENT) $(srcdir)/tests/bench/run $(BENCH)

FUZZ_SECONDS = 60
fuzz: all
	$(srcdir)/tests/fuzz/run $(FUZZ_SECONDS) $(CC) $(DEFAULT_INCLUDES) $(AM_CPPFLAGS) $(LINT_INCLUDES) \
		$(AM_CFLAGS) $(CFLAGS) -Wl,--start-group $(noinst_LIBRARIES) -Wl,--end-group $(FUZZ_LIBS)

lint-flags:
	@echo -std=c11 -I$(abs_builddir) -I$(abs_builddir)/lib -I$(abs_srcdir)/lib -include config.h \
		$(foreach name,BINDIR PKGLIBEXECDIR PKGDATADIR,-D$(name)=__FILE__) $(LINT_INCLUDES)

# A directory in EXTRA_DIST is copied from the build tree too, objects and all.
dist-hook:
	cp -p $(srcdir)/tests/*.bats $(distdir)/tests/
	find $(distdir) \( -name '*.o' -o -name .deps -o -name .dirstamp -o -name __pycache__ \) \
		-prune -exec rm -rf {} +

.PHONY: bench fuzz lint-flags test-programs
