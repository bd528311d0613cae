# One Makefile for the whole tree. Each folder adds its share in build-aux/make.

# The skeletons are bpftool's code, so they count as system headers.
LIBRARY_INCLUDES = $(ARCHIVE_CFLAGS) $(BPF_CFLAGS) $(CURL_CFLAGS) $(EXT2FS_CFLAGS) $(INIH_CFLAGS) \
	$(ISAL_CFLAGS) $(JSON_C_CFLAGS) $(NETTLE_CFLAGS) $(SECCOMP_CFLAGS) $(EXPAT_CFLAGS) $(TLS_CFLAGS) \
	$(WASMTIME_CFLAGS) -isystem $(builddir)/skeletons
AM_CPPFLAGS = -include config.h -iquote $(srcdir) -I$(srcdir)/lib $(LIBRARY_INCLUDES) \
	-DBINDIR='"$(bindir)"' -DPKGLIBEXECDIR='"$(pkglibexecdir)"' -DPKGDATADIR='"$(pkgdatadir)"'
AM_CFLAGS = $(CORDON_CFLAGS) $(SANITIZER_FLAGS)
AM_LDFLAGS = $(CORDON_LDFLAGS) -pie
# For the programs whose start-up time matters.
WRAPPER_LINKFLAGS = $(CORDON_LDFLAGS) $(STATIC_LDFLAGS)
ARFLAGS = cr

# Every program links all the archives, and the linker takes from them only what is used.
ARCHIVES = $(noinst_LIBRARIES)
CORDON_LIBS = $(ARCHIVES) $(INIH_LIBS)

bin_PROGRAMS =
pkglibexec_PROGRAMS =
pkglibexec_SCRIPTS =
check_PROGRAMS =
noinst_LIBRARIES =
BUILT_SOURCES =
CLEANFILES =
EXTRA_DIST = LICENSE README.md bootstrap build-aux/packages build-aux/lint build-aux/make-kernel

include build-aux/make/bpf.am

# This is the order of linking: a folder comes before those that it uses.
include build-aux/make/lib/ask.am
include build-aux/make/lib/vm.am
include build-aux/make/lib/hold.am
include build-aux/make/lib/guest.am
include build-aux/make/lib/trace.am
include build-aux/make/lib/wasi.am
include build-aux/make/lib/changes.am
include build-aux/make/lib/pull.am
include build-aux/make/lib/image.am
include build-aux/make/lib/ns.am
include build-aux/make/lib/opener.am
include build-aux/make/lib/secret.am
include build-aux/make/lib/gateway.am
include build-aux/make/lib/tc.am
include build-aux/make/lib/net.am
include build-aux/make/lib/run.am
include build-aux/make/lib/otel.am
include build-aux/make/lib/channel.am
include build-aux/make/lib/workspace.am
include build-aux/make/lib/guard.am
include build-aux/make/lib/settings.am
include build-aux/make/lib/git.am
include build-aux/make/lib/store.am
include build-aux/make/lib/confine.am
include build-aux/make/lib/policy.am
include build-aux/make/lib/chain.am
include build-aux/make/lib/plan.am
include build-aux/make/lib/cgroup.am
include build-aux/make/lib/layer.am
include build-aux/make/lib/snap.am
include build-aux/make/lib/probe.am
include build-aux/make/lib/base.am

include build-aux/make/bin.am
include build-aux/make/bin/cordon.am
include build-aux/make/bin/egressctl.am
include build-aux/make/bin/fcsnap.am
include build-aux/make/bin/nswrap.am
include build-aux/make/docs.am
include build-aux/make/examples.am
include build-aux/make/man.am
include build-aux/make/tests.am
include build-aux/make/install.am

# The archive must build the programs that this tree does. Two suites show that it is whole.
AM_DISTCHECK_CONFIGURE_FLAGS = $(PROGRAM_OPTIONS) SUITES='unit cordon.bats' \
	--with-wasmtime='$(or $(abspath $(WASMTIME_DIR)),no)'

lint-flags:
	@echo -std=c11 -I$(abs_builddir) -iquote $(abs_srcdir) -I$(abs_srcdir)/lib -include config.h \
		$(foreach name,BINDIR PKGLIBEXECDIR PKGDATADIR,-D$(name)=__FILE__) $(LIBRARY_INCLUDES) \
		-isystem $(abs_builddir)/skeletons

# A directory in EXTRA_DIST is copied from the build tree too, objects and all.
dist-hook:
	cp -p $(srcdir)/tests/*.bats $(distdir)/tests/
	find $(distdir) \( -name '*.o' -o -name .deps -o -name .dirstamp -o -name __pycache__ \) \
		-prune -exec rm -rf {} +

.PHONY: lint-flags
