// Runs a command in any tier: await run(["make", "test"], { timeout: 60, options: ["-p", "ci.ini"] }).
import { spawn } from "node:child_process";
import { once } from "node:events";

const STARTS = new Set(["scwrap confined", "fcboot boot", "wasiwrap start"]);

// Throws if the sandbox refused or failed. The command cannot forge events.
export async function run(command, { timeout = 60, options = [], onOutput = () => {} } = {}) {
  const began = performance.now();
  const words = [...options, "--events-fd=3", `--timeout=${timeout.toFixed(3)}`, "--", ...command];
  const child = spawn("cordon", words, { stdio: ["ignore", "pipe", "pipe", "pipe"] });
  const chunks = { stdout: [], stderr: [], events: [] };
  Object.keys(chunks).forEach((name, index) =>
    child.stdio[index + 1].on("data", (chunk) => {
      chunks[name].push(chunk);
      if (name !== "events") onOutput(name, chunk);
    }),
  );
  const [status] = await once(child, "close");
  const [stdout, stderr, log] = Object.values(chunks).map((parts) => Buffer.concat(parts));
  const events = log.toString().split("\n").filter(Boolean).map((line) => JSON.parse(line));
  const ends = new Set(events.filter(({ event }) => event === "end").map(({ reason }) => reason));
  // A joiner's one event names the tier of the sandbox that ran the command.
  const started = events.some(({ tool, event, tier }) => tier || STARTS.has(`${tool} ${event}`));
  const timedOut = ends.has("time-limit");
  if (!timedOut && (!started || ends.size === 0 || ends.has("failure")))
    throw new Error(stderr.toString().trim());
  return { stdout, stderr, status, seconds: (performance.now() - began) / 1000, timedOut };
}
