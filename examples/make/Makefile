# Each recipe line runs in a sandbox of its own. These three lines are all that it takes.
SHELL := cordon-sh
export CORDON_POLICY := default:$(CURDIR)/build.ini
export CORDON_WORKSPACE := $(CURDIR)

# This reaches the recipes because build.ini passes it.
export GREETING := hello

check: greet
	test "$$(./greet)" = "$$GREETING"

greet: main.o lib/libgreet.a
	$(CC) $(LDFLAGS) -o $@ $^

# A sub-make stays in its recipe's sandbox, and shares the job slots of make -j.
lib/libgreet.a: FORCE
	$(MAKE) -C lib

# One target may have more: only this one can write to DESTDIR.
# "private" keeps that from its prerequisites; in make 4.3 it would not for an exported variable.
install: private SHELL := cordon -p default -p build.ini --rw=$(DESTDIR)
install: greet
	install greet $(DESTDIR)/

clean:
	rm -f greet *.o lib/*.[ao]

.PHONY: check clean install FORCE
