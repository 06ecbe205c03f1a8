// Which values the `private` pointers fit, as sidesign reads them.

/** @typedef {readonly string[]} Path a pointer's parts, each of them folded */

/** How far the pointers have come, at one value of a call. */
export class Place {
  /**
   * @param {readonly Path[]} pointers
   * @param {readonly Path[]} remainders
   */
  constructor(pointers, remainders) {
    this.pointers = pointers;
    this.remainders = remainders;
  }

  /** @param {readonly string[]} [pointers] */
  static top(pointers) {
    if (!Array.isArray(pointers ?? [])) throw new TypeError('private must be a list of pointers, such as ["/payee"]');
    return new Place(pointers?.map(parse) ?? [], []);
  }

  get isPrivate() {
    return this.remainders.some((path) => path.length === 0);
  }

  /**
   * A pointer may begin at any depth, and may leave a list's index out.
   * @param {string | number} key
   */
  below(key) {
    const name = fold(String(key));
    const advanced = [...this.pointers, ...this.remainders].filter(([part]) => fits(part, name)).map((path) => path.slice(1));
    const waiting = typeof key === "number" ? this.remainders.filter(([part]) => !/^\d+$/.test(part)) : [];
    return new Place(this.pointers, [...advanced, ...waiting]);
  }
}

/**
 * @param {string} pointer
 * @returns {Path}
 */
function parse(pointer) {
  if (!/^(\/([^/~]|~[01])+)+$/.test(pointer) || /[,\s]\//.test(pointer)) {
    throw new TypeError(`private must be a list of pointers, such as ["/payee", "/card/number"], and ${JSON.stringify(pointer)} is not one`);
  }
  const parts = pointer.split("/").slice(1);
  return parts.map((part) => fold(part.replaceAll("~1", "/").replaceAll("~0", "~")));
}

/**
 * Drops what a pointer disregards, so that payee_name is payeeName.
 * @param {string} name
 */
function fold(name) {
  return name.toLowerCase().replaceAll(/[_-]/g, "");
}

/**
 * @param {string} part in which * is any text
 * @param {string} name
 */
function fits(part, name) {
  const [first, ...pieces] = part.split("*");
  const last = pieces.pop();
  if (last === undefined) return name === first;
  if (!name.startsWith(first)) return false;
  let rest = name.slice(first.length);
  for (const piece of pieces) {
    if (!rest.includes(piece)) return false;
    rest = rest.slice(rest.indexOf(piece) + piece.length);
  }
  return rest.endsWith(last);
}
