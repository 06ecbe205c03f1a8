#!/usr/bin/env node
// Runs this platform's sidesign program, and passes signals in and its ending out.

import { spawn } from "node:child_process";
import { constants } from "node:os";
import { isatty } from "node:tty";
import { program } from "../lib/program.mjs";

const windows = process.platform === "win32";

/**
 * @param {string} message
 * @returns {never}
 */
function fail(message) {
  console.error(`sidesign: ${message}`);
  // After any code but 2, a hook's host would run the tool call.
  process.exit(process.argv[2] === "hook" ? 2 : 1);
}

/** @returns {string} the program's path */
function findProgram() {
  try {
    return program();
  } catch (error) {
    return fail(/** @type {Error} */ (error).message);
  }
}

/**
 * A terminal sends these to the program as well as to us, and the program takes
 * a second Ctrl-C as an order to drop the requests in flight.
 * @param {NodeJS.Signals} signal
 * @returns {boolean}
 */
function terminalAlsoSends(signal) {
  return windows || ((signal === "SIGINT" || signal === "SIGQUIT") && [0, 1, 2].some(isatty));
}

/** @type {NodeJS.Signals[]} */
const signals = windows ? ["SIGINT", "SIGBREAK"] : ["SIGINT", "SIGQUIT", "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2"];

// Listening starts first, so that no signal can end us and leave the program running.
for (const signal of signals) {
  process.on(signal, () => {
    if (!terminalAlsoSends(signal)) child.kill(signal);
  });
}

const child = spawn(findProgram(), process.argv.slice(2), { stdio: "inherit" });
child.on("error", (error) => fail(`${error.message}; install the package again`));
child.on("exit", (code, signal) => {
  if (signal === null) process.exit(code ?? 1);
  if (process.argv[2] === "hook") fail(`the hook was ended by ${signal}`);
  // The exit code stands in where the signal cannot end us, as in a container's first process.
  process.exitCode = 128 + constants.signals[signal];
  process.removeAllListeners(signal);
  process.kill(process.pid, signal);
});
