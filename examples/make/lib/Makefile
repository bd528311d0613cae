libgreet.a: greet.o
	$(AR) rcs $@ $^
