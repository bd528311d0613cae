# Stands for a project that nobody has vetted. Its recipes look around, and say what they find.

test: greet
	test "$$(./greet world)" = "hello, world"
	echo "  passed on Linux $$(uname -r), with network devices:" $$(ls /sys/class/net)
	if [ -s .env ]; then echo "  read .env"; else echo "  found no .env"; fi

greet: src/greet.c vendor/greeting.h
	$(CC) -o $@ src/greet.c

fetch:
	curl -fsS $${REGISTRY_TOKEN:+--oauth2-bearer "$$REGISTRY_TOKEN"} --create-dirs -o vendor/greeting.h https://a.test/greeting.h
	echo "  fetched from a.test"
	if curl -fs -o /dev/null https://b.test/; then echo "  reached b.test"; else echo "  could not reach b.test"; fi

version:
	echo 1.4.2

.PHONY: fetch test version
