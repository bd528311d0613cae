heading "cgwrap: limits, and nothing left behind"

say "The time limit ends the whole tree, also a daemon that tried to get away."
show_refused "cgwrap --timeout 0.5s sh -c 'setsid sleep 60 & sleep 60'"

if cgwrap --memory 32M true 2>why; then
    say "A memory hog ends at its limit, and the last event says so."
    show_refused "cgwrap --memory 32M --events events dd if=/dev/zero of=/dev/null bs=100M count=1"
    show "cat events"
else
    say "A memory limit is not to be had here: $(cat why)"
fi
