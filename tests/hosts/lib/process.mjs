// Child processes and conditions, each with a deadline that only a hang can reach.
import { spawn } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";

/** Whoever mends a test that hangs can set a shorter one. */
export const DEADLINE_MS = Number(process.env.ONEPEN_TEST_DEADLINE_MS ?? 180_000);

/**
 * Starts a program. `done` resolves with `{ status, signal, stdout, stderr }` when it exits, and
 * rejects at the deadline. `output` holds what it has written so far. Stdin is closed after `input`,
 * unless `keepStdin` is set.
 */
export function start(program, args, { input, keepStdin, deadline = DEADLINE_MS, ...options } = {}) {
  const group = process.platform !== "win32";
  const child = spawn(program, args, { detached: group, ...options });
  const output = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"]) {
    child[name].setEncoding("utf8").on("data", (text) => (output[name] += text));
  }
  // A program may exit without reading its input.
  child.stdin.on("error", () => {});
  if (!keepStdin) child.stdin.end(input);

  /** Ends the program and whatever it started in its process group. */
  const kill = (signal = "SIGKILL") => {
    try {
      process.kill(group ? -child.pid : child.pid, signal);
    } catch {
      // It has ended already.
    }
  };
  const done = new Promise((resolve, reject) => {
    const timer = setTimeout(() => {
      kill();
      reject(new Error(`${program} ${args.join(" ")} hung:\n${output.stdout}\n${output.stderr}`));
    }, deadline);
    child.on("error", (error) => {
      clearTimeout(timer);
      reject(error);
    });
    child.on("close", (status, signal) => {
      clearTimeout(timer);
      resolve({ status, signal, ...output });
    });
  });
  return { child, output, done, kill };
}

/** Polls `condition` until it gives something truthy, and returns that. */
export async function until(what, condition, deadline = DEADLINE_MS) {
  const end = performance.now() + deadline;
  for (;;) {
    const value = await condition();
    if (value) return value;
    if (performance.now() > end) throw new Error(`gave up waiting until ${what}`);
    await sleep(50);
  }
}
