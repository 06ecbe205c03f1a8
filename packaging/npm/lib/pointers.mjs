// Which values the `private` pointers fit, as sidesign reads them.

/** @typedef {readonly string[]} Path a pointer's parts, each of them folded */

/** How far the pointers have come, at one value of a call. */
export class Place {
  /**
   * @param {readonly Path[]} remainders
   * @param {readonly Path[]} anywhere the pointers that may begin at any depth
   */
  constructor(remainders, anywhere) {
    this.remainders = remainders;
    this.anywhere = anywhere;
  }

  /** @param {readonly string[]} [pointers] */
  static top(pointers) {
    if (!Array.isArray(pointers ?? [])) throw new TypeError('private must be a list of pointers, such as ["/payee"]');
    const paths = pointers?.map(parse) ?? [];
    return new Place(paths, paths.filter(startsWithKey));
  }

  get isPrivate() {
    return this.remainders.some((path) => path.length === 0);
  }

  /**
   * A pointer may leave a list's index out.
   * @param {string | number} key
   */
  below(key) {
    const name = fold(String(key));
    const fitting = [...this.anywhere, ...this.remainders].filter(([part]) => part === "*" || part === name);
    const waiting = typeof key === "number" ? this.remainders.filter(startsWithKey) : [];
    return new Place([...fitting.map((path) => path.slice(1)), ...waiting], this.anywhere);
  }
}

/**
 * Only before a key may a level be left out.
 * @param {Path} path
 */
function startsWithKey([part]) {
  return !/^(\*|\d+)$/.test(part);
}

/**
 * @param {string} pointer
 * @returns {Path}
 */
function parse(pointer) {
  const isPointer = /^(\/([^/~,;|?]|~[01])+)+$/.test(pointer) && !pointer.includes(" /");
  if (!isPointer || /[^/.[]\*|\*[^/.\]]/.test(pointer)) {
    const rule = 'private must be a list of pointers, such as ["/payee", "/cards/*/number"], in which * is a whole key';
    throw new TypeError(`${rule}, and ${JSON.stringify(pointer)} is not one`);
  }
  const parts = pointer.replaceAll(/~[01]/g, "").split("/").slice(1);
  return parts.map((part) => (part === "*" ? part : fold(part)));
}

/**
 * Drops what a pointer disregards, so that payee_name is payeeName.
 * @param {string} name
 */
function fold(name) {
  return name.replaceAll(/[^\p{L}\p{Nd}]/gu, "").toLowerCase();
}
