import { createRequire } from "node:module";

/** @type {typeof import("./types.mjs").program} */
export function program() {
  const name = `@sidesign/cli-${process.platform}-${process.arch}`;
  try {
    return createRequire(import.meta.url).resolve(`${name}/sidesign${process.platform === "win32" ? ".exe" : ""}`);
  } catch {
    throw new Error(`the package ${name} is not installed; install its tarball beside sidesign's, without --omit=optional`);
  }
}
