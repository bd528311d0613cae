"""own_work.py RUNS FCBOOT...: prints the median CPU time in ms and peak memory in KiB of fcboot's
own process, without those that it starts."""
import os
import statistics
import subprocess
import sys


def measure(fcboot):
    with subprocess.Popen([*fcboot, "--", "cat"], bufsize=0,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(b"x")
        assert process.stdout.read(1) == b"x"
        with open(f"/proc/{process.pid}/status") as status:
            peak = next(int(line.split()[1]) for line in status if line.startswith("VmHWM"))
        process.stdin.close()
        # A zombie still has its counters.
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        with open(f"/proc/{process.pid}/schedstat") as counters:
            return int(counters.read().split()[0]) / 1e6, peak


runs = [measure(sys.argv[2:]) for _ in range(int(sys.argv[1]))]
print(*(statistics.median(column) for column in zip(*runs)))
