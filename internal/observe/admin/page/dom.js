/** @typedef {Node | string | false | 0 | undefined} Child */

/**
 * Children that are strings become text nodes, so nothing in the status is ever read as markup.
 * @param {string} tag
 * @param {Record<string, string>} attributes
 * @param {Child[]} children
 */
export function element(tag, attributes, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flatMap((child) => child || []));
  return node;
}

/**
 * A name that may wrap after its punctuation, and so never in mid-word.
 * @param {string} name
 */
export const wrappable = (name) => name.split(/(?<=[_./:])(?=[^_./:])/).flatMap((part, i) => (i ? [element("wbr", {}), part] : [part]));

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * Gives an element new content by changing only what differs, which keeps scroll, focus and selection.
 * @param {string} id
 * @param {Child[]} children
 */
export function show(id, ...children) {
  patchChildren(byId(id), element("div", {}, ...children), selectedRange());
}

/** Asking makes the browser lay out the page, so ask before a change and not during it. */
export function selectedRange() {
  const selection = getSelection();
  return selection?.isCollapsed === false ? selection.getRangeAt(0) : undefined;
}

/**
 * A node is known from one refresh to the next by its data-key, or else by its place.
 * @param {Node} node
 * @param {number} place
 */
const keyOf = (node, place) => (node instanceof HTMLElement && node.dataset.key) || `${node.nodeName} ${place}`;

/**
 * @param {Node} parent
 * @param {Node} wanted
 * @param {Range} [selected]
 */
function patchChildren(parent, wanted, selected) {
  const old = new Map([...parent.childNodes].map((node, place) => [keyOf(node, place), node]));
  const nodes = [...wanted.childNodes].map((node, place) => {
    const kept = old.get(keyOf(node, place));
    old.delete(keyOf(node, place));
    return kept ? patch(kept, node, selected) : node;
  });
  for (const node of old.values()) node.remove();

  // Moving a node ends a selection in it, so the others move around one that is selected.
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node !== next && node.parentNode === parent && selected?.intersectsNode(node)) {
      while (next && next !== node) {
        const passed = next;
        next = next.nextSibling;
        passed.remove(); // It is put back in its turn.
      }
    }
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/**
 * @param {ChildNode} node
 * @param {ChildNode} wanted
 * @param {Range} [selected]
 */
function patch(node, wanted, selected) {
  if (node.isEqualNode(wanted)) return node;
  if (node instanceof Element && wanted instanceof Element) {
    for (const name of node.getAttributeNames()) if (!wanted.hasAttribute(name)) node.removeAttribute(name);
    for (const { name, value } of wanted.attributes) if (node.getAttribute(name) !== value) node.setAttribute(name, value);
    patchChildren(node, wanted, selected);
  } else {
    node.nodeValue = wanted.nodeValue;
  }
  return node;
}
