// Text from input files enters the page only as text nodes and attribute values.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false) node.setAttribute(name, value);
  }
  node.append(...children.flat(2).filter(Boolean));
  return node;
}

const element = (tag, attributes = {}, ...children) =>
  filled(document.createElement(tag), attributes, children);

const shape = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS(byId("picture").namespaceURI, tag), attributes, children);

const fill = (node, ...children) => node.replaceChildren(...children.flat(2).filter(Boolean));
const badge = (text, tone = "") => element("span", { class: `badge ${tone}` }, text);
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
const linkTo = (kernel, target) => `#${encodeURIComponent(kernel)}/${encodeURIComponent(target)}`;

/** Scroll a box, and not the page, until a child is in view. */
function reveal(box, child) {
  if (!child) return;
  const lowest = child.offsetTop + child.offsetHeight + 40 - box.clientHeight;
  if (box.scrollTop < lowest || box.scrollTop > child.offsetTop) {
    box.scrollTop = child.offsetTop - box.clientHeight / 3;
  }
}

const lines = (texts) => texts.map((text) => element("div", {}, text));

/** Make many links or buttons one stop for Tab. The arrow keys move among them. */
function oneTabStop(box, selector) {
  const members = () => [...box.querySelectorAll(selector)].filter((member) => !member.closest("[hidden]"));
  const stopAt = (chosen) => {
    for (const member of box.querySelectorAll(selector)) member.tabIndex = member === chosen ? 0 : -1;
  };
  box.addEventListener("focusin", ({ target }) => target.matches(selector) && stopAt(target));
  box.addEventListener("keydown", (event) => {
    const move = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 }[event.key];
    if (!move || hasModifier(event) || !event.target.matches(selector)) return;
    event.preventDefault();
    event.stopPropagation();
    members()[members().indexOf(event.target) + move]?.focus();
  });
  const reset = () => stopAt(members().find((member) => member.hasAttribute("aria-current")) ?? members()[0]);
  reset();
  return reset;
}

const hasModifier = (event) => event.altKey || event.ctrlKey || event.metaKey || event.shiftKey;
