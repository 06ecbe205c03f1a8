// `sidesign hook install opencode` wrote this file, and `sidesign hook uninstall opencode` removes it.
import { spawn } from "node:child_process";

/** @type {string[]} */
const line = [];

// The hook gives up after 40 seconds, so this is only for one that cannot answer at all.
const timeoutMs = 60_000;

/**
 * Runs the hook. It resolves if the call may run, and rejects with the reason otherwise.
 * @param {string} input
 * @returns {Promise<void>}
 */
function decide(input) {
  return new Promise((resolve, reject) => {
    /** @param {string} cause */
    const fail = (cause) =>
      reject(
        new Error(`This tool call has not run, because sidesign's hook failed: ${cause}\nDo not work around it. Tell the user.`),
      );
    const hook = spawn(line[0], line.slice(1), { stdio: ["pipe", "ignore", "pipe"], windowsHide: true });
    const timer = setTimeout(() => {
      hook.kill("SIGKILL");
      fail("it gave no answer in time");
    }, timeoutMs);
    let reason = "";
    hook.on("error", (error) => {
      clearTimeout(timer);
      fail(error.message);
    });
    hook.on("close", (code, signal) => {
      clearTimeout(timer);
      if (code === 0) resolve();
      else if (reason.trim()) reject(new Error(reason.trim()));
      else fail(`it ended with ${signal ?? code}`);
    });
    hook.stderr.setEncoding("utf8").on("data", (text) => {
      reason += text;
    });
    hook.stdin.on("error", () => {}); // If the hook ends before it has read all, its exit code decides.
    hook.stdin.end(input);
  });
}

/**
 * OpenCode takes every export for a plugin, so this is the only one.
 * @param {{directory: string}} project
 */
export const Sidesign = async ({ directory }) => ({
  /**
   * @param {{tool: string}} call
   * @param {{args: unknown}} output
   */
  "tool.execute.before": async (call, output) => {
    try {
      await decide(JSON.stringify({ tool_name: call.tool, tool_input: output.args ?? {}, cwd: directory }));
    } catch (error) {
      if (!line.includes("--observe")) throw error;
    }
  },
});
