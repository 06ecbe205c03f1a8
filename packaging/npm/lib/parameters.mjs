// What a function declares. Its `length` does not tell, since that stops at the first default or rest parameter.

/**
 * @typedef {object} Parameters
 * @property {"one" | "several" | "any" | "unknown"} takes "one" covers none too. A bound function is "unknown"
 * @property {boolean} hasDefault whether the first parameter has a default other than {}
 */

const bareArrow = /^(async\s+)?[\w$]+\s*=>/;
const opening = /^(async\b)?\s*(function\b)?\s*\*?\s*#?[\w$]*\s*\(/;
const nativeBody = /\{\s*\[native code\]\s*\}$/;
const readsArguments = /(?<![.\w$])arguments(\[|\.length\b)|(\.\.\.|\(|, ?)arguments[,)]/;

// A comment, a string, a template with no ${…}, three dots, or one character.
const token = /\/\/.*|\/\*[\s\S]*?\*\/|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|`(?:\\.|\$(?!\{)|[^`\\$])*`|\.\.\.|\S/g;

/**
 * @param {(...args: never) => unknown} tool
 * @returns {Parameters}
 */
export function parametersOf(tool) {
  const source = Function.prototype.toString.call(tool);
  const declared = declaredIn(source);
  const hasDefault = /^[^=]*=(?!\{\}$)/.test(declared?.[0] ?? "");
  if (tool.length > 1 || (declared ?? []).filter((p) => !p.startsWith("...")).length > 1) return { takes: "several", hasDefault };
  if (!declared) return { takes: "unknown", hasDefault };
  const isOpen = declared.some((p) => p.startsWith("...")) || readsArguments.test(source);
  return { takes: isOpen ? "any" : "one", hasDefault };
}

/**
 * @param {string} source
 * @returns {string[] | undefined} each parameter in outline, such as "{…}={}", or nothing if the list cannot be read for certain
 */
function declaredIn(source) {
  if (bareArrow.test(source)) return ["x"];
  const head = opening.exec(source);
  if (!head || nativeBody.test(source)) return undefined;
  const declared = [""];
  let depth = 0;
  for (const [text] of source.slice(head[0].length).matchAll(token)) {
    if (/^\/[/*]/.test(text)) continue;
    if (text === "/" || text === "`") return undefined; // A regular expression or a template may hide brackets.
    if (")]}".includes(text) && --depth < 0) return declared.filter(Boolean);
    if (depth === 0 && text === ",") declared.push("");
    else declared[declared.length - 1] += depth === 0 ? text : "…";
    if ("([{".includes(text)) depth++;
  }
  return undefined;
}
