// One pair at one step. The address holds both, as #kernel/target/step, so a link can be shared.

const picture = new Picture(byId("picture"));
const view = { pair: null, states: [], step: 0 };
const resetTargets = oneTabStop(byId("targets"), "a");
const ROLES = {
  cause: { mark: ["breaks a dependence", "bad"], tone: "bad", lead: "This step makes the target illegal" },
  lasting: { mark: ["still illegal", "outlined"], tone: "bad", lead: "Still illegal" },
  mended: { mark: ["mended later"], tone: "", lead: "Illegal for now, until a later step mends it" },
};

function showPair(pair, step) {
  Object.assign(view, { pair, states: (pair.states ?? []).map((at) => data.shared[at]) });
  showHeading();
  showSiblings();
  showPrograms(pair);
  byId("unknown-address").hidden = byId("script-text").hidden = true;
  byId("error").textContent = pair.error;
  byId("error").hidden = !pair.error;
  byId("error").classList.toggle("bad", data.tones[pair.legality] === "bad");
  byId("panes").hidden = Boolean(pair.error);
  const position = String(data.pairs.indexOf(pair));
  for (const node of document.querySelectorAll("[data-pair]")) {
    node.classList.toggle("chosen", node.dataset.pair === position);
  }
  byId("effects").hidden = Boolean(pair.error);
  fill(byId("changes"), (pair.summary ?? []).map(([statements, changes]) =>
    element("p", {}, element("b", {}, `${statements}: `), changes)));
  if (pair.error) return;
  fill(byId("steps"), view.states.map(stepItem));
  showEffects();
  fill(byId("window"), pair.pictures.map(({ space }) => element("option", {}, data.shared[space].title)));
  byId("picture-pane").hidden = !pair.pictures.length;
  showStep(step ?? view.states.length - 1);
}

function showHeading() {
  const { pair, states } = view;
  byId("kernel").value = pair.kernel;
  const tab = (other) =>
    element("a", { href: linkTo(other.kernel, other.target), "aria-current": other === pair && "true" }, other.target);
  fill(byId("targets"), data.pairs.filter((other) => other.kernel === pair.kernel).map(tab));
  resetTargets();
  byId("targets").classList.toggle("many", byId("targets").children.length > 5);
  byId("targets").scrollLeft = byId("targets").querySelector("[aria-current]").offsetLeft - 100;
  const tone = data.tones[pair.legality];
  if (pair.error) return fill(byId("badges"), badge(pair.legality, tone));
  const length = states.length - 1;
  fill(
    byId("badges"),
    badge(`${counted(length, "step")}${pair.reach}, ${length === pair.bound ? "shortest possible" : `lower bound ${pair.bound}`}`),
    badge(["unknown", "undecided"].includes(pair.legality) ? `legality ${pair.legality}` : pair.legality, tone),
  );
}

function showSiblings() {
  const { kernel, target } = view.pair;
  const rows = data.contrasts
    .filter(([name, first, second]) => name === kernel && (first === target || second === target))
    .map(([, first, second, differences]) => [
      element("dt", {}, [first, second].flatMap((name, k) =>
        [k && " / ", name === target ? name : element("a", { href: linkTo(kernel, name) }, name)])),
      element("dd", {}, differences.length ? lines(differences) : badge("the same loops, in the same order", "good")),
    ]);
  byId("siblings").hidden = !rows.length;
  fill(byId("siblings").querySelector("dl"), rows);
}

function stepItem(state, k) {
  const button = element(
    "button",
    {},
    k ? element("i", { class: `family-${data.families[state.kind]}` }, String(k)) : element("i", { class: "origin" }),
    element("code", {}, state.step || "Source", state.role && badge(...(k ? ROLES[state.role].mark : ["illegal", "bad"])), state.undecided && badge("undecided", "warning")),
    state.sentence && element("small", {}, state.sentence),
  );
  button.addEventListener("click", () => goToStep(k));
  return element("li", {}, button);
}

function showEffects() {
  const { remark, effects, notes } = view.pair;
  fill(
    byId("effects"),
    remark && element("p", { class: "warning" }, remark),
    effects.map(([label, tone, loops]) => element("p", {}, element("b", { class: tone }, `${label}: `), loops)),
    notes.map((note) => element("p", {}, `Note: ${note}`)),
  );
}

function showStep(wanted) {
  const last = view.states.length - 1;
  const step = (view.step = Math.max(0, Math.min(last, wanted)));
  const state = view.states[step];
  byId("steps").querySelectorAll("button").forEach((button, k) => {
    if (k === step) button.setAttribute("aria-current", "step");
    else button.removeAttribute("aria-current");
    button.tabIndex = k === step ? 0 : -1;
  });
  reveal(byId("steps"), byId("steps").children[step]);
  // A button that is disabled loses the focus, and with it the arrow keys.
  byId("back").setAttribute("aria-disabled", step === 0);
  byId("forward").setAttribute("aria-disabled", step === last);
  byId("moment").textContent = step ? `Loops after step ${step} of ${last}` : "Loops of the source";
  const { tone, lead } = ROLES[state.role] ?? {};
  byId("violation").className = `notice ${tone}`;
  byId("violation").textContent = `${step ? lead : "Illegal"}: ${state.violation}.`;
  byId("violation").hidden = !state.violation;
  const rest = state.hidden && element("div", { class: "faint" }, `… and ${counted(state.hidden, "more statement")}`);
  fill(byId("nest"), state.nest.map(nestLine), rest);
  fill(byId("rows"), state.rows.map(scheduleLine));
  reveal(byId("nest"), byId("nest").querySelector(".changed"));
  reveal(byId("rows"), byId("rows").querySelector("mark")?.parentNode);
  preferViolatedWindow();
  showPicture();
}

function nestLine([depth, text, meaning, isParallel, isChanged]) {
  const isLoop = text.startsWith("for ");
  // Bounds have no spaces, so a long one is given places to break.
  const pieces = text.slice(isLoop ? 3 : 0).split(/(?<=\.\.)/).flatMap((piece) => [piece, element("wbr")]);
  return element(
    "div",
    { class: isChanged ? "changed" : false, style: `--depth:${depth}` },
    isLoop && element("span", { class: "keyword" }, "for"),
    pieces,
    meaning && element("span", { class: "faint" }, ` #\u00a0${meaning}`),
    isParallel && !text.includes("@parallel") && badge("parallel", "good"),
  );
}

function scheduleLine([name, entries, changed]) {
  const entry = (text, k) => [k && " ", element(changed.includes(k) ? "mark" : "span", { class: k % 2 ? false : "faint" }, text)];
  return element("div", {}, `${name}: [`, entries.map(entry), "]");
}

const violatedArrows = ({ frames }) => data.shared[frames[view.step]].broken.length;

function preferViolatedWindow() {
  const counts = view.pair.pictures.map(violatedArrows);
  if (!counts[byId("window").selectedIndex] && counts.some(Boolean)) {
    byId("window").selectedIndex = counts.findIndex(Boolean);
  }
}

function showPicture() {
  const chosen = view.pair.pictures[byId("window").selectedIndex];
  if (!chosen) return;
  const space = data.shared[chosen.space];
  const frame = data.shared[chosen.frames[view.step]];
  const placing = byId("show-source").checked ? data.shared[chosen.frames[0]] : frame;
  picture.show(space, frame, placing, { order: byId("show-order").checked, arrows: byId("show-arrows").checked });
  const violated = violatedArrows(chosen);
  const [round, square] = space.statements;
  fill(
    byId("caption"),
    violated && element("b", { class: "alarm" }, `Red: ${counted(violated, "case")} of the dependence in the notice. `),
    !violated && view.states[view.step].violation && "The violation lies outside this slice. ",
    picture.isCrowded && "Point at an instance to see its dependences. ",
    square && `● ${round}, ■ ${square}. `,
    frame.tiles.length && `Shaded: tiles${view.pair.shrunk ? `, cut down to side ${view.pair.shrunk} to fit` : ""}. `,
    view.pair.legality === "unknown" && "The source has no accesses, so no arrows. ",
    space.sizes && `${space.sizes.replaceAll(" = ", "=")}.`,
  );
}

function goToStep(step) {
  showStep(step);
  history.replaceState(null, "", `${linkTo(view.pair.kernel, view.pair.target)}/${view.step}`);
}

/** Show the pair that the address names, at its step. */
function followAddress() {
  const [, link, step] = location.hash.match(/^(#[^/]*\/[^/]*)(?:\/(\d+))?$/) ?? [];
  const decoded = (text) => text.split("/").map(decodeURIComponent).join("\n");
  let pair;
  try {
    pair = link && data.pairs.find(({ kernel, target }) => decoded(link) === `#${kernel}\n${target}`);
  } catch {
    // A mangled address names no pair.
  }
  showPair(pair || mostTelling(), pair && step ? Number(step) : undefined);
  if (!location.hash) return;
  byId("unknown-address").textContent =
    `This report has no pair ${location.hash.slice(1)}. Shown instead: ${view.pair.kernel}, ${view.pair.target}.`;
  byId("unknown-address").hidden = Boolean(pair);
  byId("explorer").focus({ preventScroll: true });
  byId("explorer").scrollIntoView({ block: "start" });
}

/** The pair to open with: a short and legal one that shows many kinds of step. */
function mostTelling() {
  const interest = ({ states = [], legality }) => {
    const own = states.map((at) => data.shared[at]);
    const bulk = own.length ? JSON.stringify(own.at(-1).nest).length / 250 + own.length / 2 + own[0].rows.length / 2 : Infinity;
    return new Set(own.map(({ kind }) => kind)).size - bulk - (legality === "illegal");
  };
  return data.pairs.reduce((best, pair) => (interest(pair) > interest(best) ? pair : best));
}

async function copyScript() {
  const text = view.states.slice(1).map(({ step }) => `${step}\n`).join("");
  const copied = await navigator.clipboard?.writeText(text).then(() => true, () => false);
  if (copied) {
    byId("copy").textContent = "Copied";
    return setTimeout(() => (byId("copy").textContent = "Copy"), 1500);
  }
  Object.assign(byId("script-text"), { value: text, rows: Math.min(8, view.states.length), hidden: false });
  byId("script-text").focus();
  byId("script-text").select();
}

function onKey(event) {
  const needsArrows = event.target.matches("select, textarea, pre, .program");
  const move = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (!move || needsArrows || view.pair.error || hasModifier(event)) return;
  event.preventDefault();
  goToStep(view.step + move);
  if (byId("steps").contains(event.target)) byId("steps").querySelector("[aria-current]").focus();
}

const kernels = [...new Set(data.pairs.map(({ kernel }) => kernel))];
fill(byId("kernel"), kernels.map((kernel) => element("option", { value: kernel }, kernel)));
byId("kernel").disabled = kernels.length === 1;
byId("kernel").addEventListener("change", ({ target: { value } }) => {
  const own = data.pairs.filter(({ kernel }) => kernel === value);
  const pair = own.find(({ target }) => target === view.pair.target) ?? own[0];
  history.pushState(null, "", linkTo(pair.kernel, pair.target));
  showPair(pair);
});
byId("back").addEventListener("click", () => goToStep(view.step - 1));
byId("forward").addEventListener("click", () => goToStep(view.step + 1));
byId("copy").addEventListener("click", copyScript);
byId("play").addEventListener("click", () => picture.play());
for (const id of ["window", "show-order", "show-arrows", "show-source"]) {
  byId(id).addEventListener("change", showPicture);
}
for (const button of byId("shortcuts").children) {
  button.addEventListener("click", () => {
    byId(button.dataset.goal).focus({ preventScroll: true });
    byId(button.dataset.goal).closest("section").scrollIntoView();
  });
}
if (byId("chart")) oneTabStop(byId("chart"), "a");
byId("explorer").addEventListener("keydown", onKey);
addEventListener("hashchange", followAddress);
followAddress();
