export { Blocked, check, guard, Unavailable } from "./guard.mjs";
export { program } from "./program.mjs";
export { sandbox, start } from "./proxy.mjs";
export { guardTools } from "./tools.mjs";
