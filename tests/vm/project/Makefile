test: answer
	./answer
