// The iteration space. A `space` has the instances and their dependences; a `frame` has each
// instance's place, turn and tile under one schedule.

const PLOT = { left: 54, right: 368, top: 38, bottom: 322, widestGap: 56 };

class Picture {
  constructor(svg) {
    this.svg = svg;
    this.animation = 0;
    svg.addEventListener("pointerover", (event) => this.pointAt(event.target.dataset.instance));
    svg.addEventListener("pointerleave", () => this.pointAt(undefined));
  }

  /** Draw a frame on the axes of `placing`. Instances glide from where they were. */
  show(space, frame, placing, layers) {
    const from = space === this.space ? this.spots : null;
    Object.assign(this, { space, frame, layers, layout: layOut(space, placing) });
    const to = this.layout.spots;
    const still = !from || matchMedia("(prefers-reduced-motion: reduce)").matches;
    this.animate(still ? 0 : 320, (time) => {
      const eased = time * time * (3 - 2 * time);
      this.draw(still ? to : to.map((spot, k) => between(from[k], spot, eased)));
    });
  }

  /** Light the instances up one by one, in the order in which they run. */
  play() {
    this.draw(this.layout.spots);
    const count = this.spots.length;
    const marks = this.svg.querySelectorAll("[data-turn]");
    this.animate(count * 55, (time) => {
      for (const mark of marks) mark.classList.toggle("waiting", mark.dataset.turn > time * count);
    });
  }

  animate(duration, render) {
    cancelAnimationFrame(this.animation);
    const start = performance.now();
    const tick = () => {
      const time = duration ? Math.min(1, (performance.now() - start) / duration) : 1;
      render(time);
      if (time < 1) this.animation = requestAnimationFrame(tick);
    };
    tick();
  }

  pointAt(instance) {
    this.svg.classList.toggle("pointing", instance !== undefined);
    for (const arrow of this.svg.querySelectorAll(".arrow")) {
      arrow.classList.toggle("near", [arrow.dataset.source, arrow.dataset.sink].includes(instance));
    }
  }

  draw(spots) {
    this.spots = spots;
    const { order, arrows } = this.layers;
    fill(this.svg, this.axes(), this.tiles(), order && this.order(), arrows && this.arrows(), this.instances());
  }

  axes() {
    const { x, y, names } = this.layout;
    const line = (x1, y1, x2, y2) => shape("line", { class: "grid", x1, y1, x2, y2 });
    const label = (text, at, anchor, kind = false) =>
      shape("text", { x: at[0], y: at[1], "text-anchor": anchor, class: kind }, String(text));
    const [left, right] = [x.at(x.low) - 16, x.at(x.high) + 16];
    const [bottom, top] = [y.at(y.low) + 16, y.at(y.high) - 16];
    return [
      x.ticks.map((v) => [line(x.at(v), top, x.at(v), bottom), label(v, [x.at(v), bottom + 15], "middle")]),
      label(`${names[0] ?? ""} →`, [200, bottom + 33], "middle", "axis-name"),
      names[1] && y.ticks.map((v) => [line(left, y.at(v), right, y.at(v)), label(v, [left - 6, y.at(v) + 4], "end")]),
      names[1] && label(`↑ ${names[1]}`, [Math.max(8, left - 20), top - 7], "start", "axis-name"),
    ].flat();
  }

  tiles() {
    const members = new Map();
    this.frame.tiles.forEach((tile, k) => {
      if (tile >= 0) members.set(tile, [...(members.get(tile) ?? []), this.spots[k]]);
    });
    const width = this.layout.gap * (this.space.statements.length > 1 ? 0.6 : 0.76);
    return [...members.values()].flatMap((spots) => {
      const d = `M${hull(spots).join("L")}Z`;
      return [
        shape("path", { class: "tile-edge", d, "stroke-width": width + 1 }),
        shape("path", { class: "tile", d, "stroke-width": width - 1 }),
      ];
    });
  }

  order() {
    const { turns } = this.frame;
    const sequence = turns.map((_, k) => k).sort((a, b) => turns[a] - turns[b]);
    return sequence.slice(1).map((next, turn) => {
      const [[x1, y1], [x2, y2]] = [this.spots[sequence[turn]], this.spots[next]];
      const kind = this.layout.areNeighbours(sequence[turn], next) ? "hop" : "jump";
      return shape("line", { class: kind, x1, y1, x2, y2, style: this.tint(next), "data-turn": turn + 1 });
    });
  }

  /** Where arrows would hide the instances, those of one instance stand for the rest. */
  get isCrowded() {
    return this.space.arrows.length > 1.5 * this.space.points.length;
  }

  arrows() {
    const { turns, broken } = this.frame;
    const sample = this.isCrowded ? this.layout.central : -1;
    const draw = ([source, sink], kind) => {
      const d = arrowPath(this.spots[source], this.spots[sink], this.layout.radius + 1.5);
      return shape("path", { class: `arrow ${kind}`, d, "data-source": source, "data-sink": sink });
    };
    const emphasis = ([source, sink]) => {
      if (turns[source] > turns[sink]) return "backward";
      if ([source, sink].includes(sample)) return "sample";
      return this.isCrowded || !this.layout.areNeighbours(source, sink) ? "quiet" : "";
    };
    const red = new Set(broken.map(String));
    const others = this.space.arrows.filter((arrow) => !red.has(String(arrow)));
    return [...others.map((arrow) => draw(arrow, emphasis(arrow))), ...broken.map((arrow) => draw(arrow, "violated"))];
  }

  instances() {
    const { radius: r } = this.layout;
    return this.space.points.map(([statement, ...point], k) => {
      const [x, y] = this.spots[k];
      const turn = this.frame.turns[k];
      const name = `${this.space.statements[statement]}(${point.join(", ")})`;
      const common = { class: "instance", style: this.tint(k), "data-instance": k, "data-turn": turn };
      const tip = shape("title", {}, `${name}: number ${turn + 1} of these ${this.spots.length}`);
      return statement
        ? shape("rect", { ...common, x: x - r * 0.9, y: y - r * 0.9, width: r * 1.8, height: r * 1.8 }, tip)
        : shape("circle", { ...common, cx: x, cy: y, r }, tip);
    });
  }

  tint(instance) {
    const share = (2 * this.frame.turns[instance]) / Math.max(1, this.spots.length - 1);
    const [from, to, part] = share < 1 ? ["first", "middle", share] : ["middle", "last", share - 1];
    return `--tint:color-mix(in oklab, var(--${from}), var(--${to}) ${Math.round(part * 100)}%)`;
  }
}

const between = (from, to, share) => from.map((value, axis) => value + (to[axis] - value) * share);

function scale(values, start, end) {
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const gap = Math.min(PLOT.widestGap, Math.abs(end - start) / Math.max(1, high - low));
  const at = (value) => (start + end) / 2 + (value - (low + high) / 2) * gap * Math.sign(end - start);
  const stride = Math.ceil(Math.max(26, 8 * String(high).length) / gap);
  const ticks = Array.from({ length: Math.floor((high - low) / stride) + 1 }, (_, k) => low + k * stride);
  return { low, high, gap, at, ticks, middle: (start + end) / 2 };
}

/** Places in the picture. Two statements at one place are nudged apart. */
function layOut(space, { places, axes }) {
  const x = scale(places.map((place) => place[0]), PLOT.left, PLOT.right);
  const y = scale(places.map((place) => place[1]), PLOT.bottom, PLOT.top);
  const gap = Math.max(10, Math.min(x.gap, y.gap));
  const nudges = space.statements.length > 1 ? [-1, 1] : [0];
  const spots = places.map(([across, up], k) => {
    const nudge = nudges[space.points[k][0]];
    return [x.at(across) + nudge * Math.max(2, x.gap * 0.15), y.at(up) - nudge * gap * 0.08];
  });
  const areNeighbours = (a, b) => places[a].every((value, axis) => Math.abs(value - places[b][axis]) <= 3);
  const radius = Math.max(3, Math.min(6, gap * (nudges.length > 1 ? 0.11 : 0.16)));
  const offsets = spots.map(([across, up]) => Math.hypot(across - x.middle, up - y.middle));
  const central = offsets.indexOf(Math.min(...offsets));
  return { x, y, gap, spots, radius, central, areNeighbours, names: axes };
}

/** A bowed arrow, which passes beside the instances that lie between its ends. */
function arrowPath([x1, y1], [x2, y2], clearance) {
  const length = Math.hypot(x2 - x1, y2 - y1) || 1;
  const bow = Math.min(0.22, 26 / length);
  const [cx, cy] = [(x1 + x2) / 2 + (y2 - y1) * bow, (y1 + y2) / 2 - (x2 - x1) * bow];
  const angle = Math.atan2(cy - y2, cx - x2);
  const off = ([x, y], distance, turn) => [x + distance * Math.cos(angle + turn), y + distance * Math.sin(angle + turn)];
  const tip = off([x2, y2], clearance, 0);
  const barb = Math.min(5, length / 4);
  return `M${x1},${y1}Q${cx},${cy} ${tip}M${off(tip, barb, 0.45)}L${tip}L${off(tip, barb, -0.45)}`;
}

/** The convex hull, by Andrew's monotone chain. */
function hull(spots) {
  const sorted = [...spots].sort((a, b) => a[0] - b[0] || a[1] - b[1]);
  const turnsLeft = (o, a, b) => (a[0] - o[0]) * (b[1] - o[1]) > (a[1] - o[1]) * (b[0] - o[0]);
  const half = (points) => {
    const chain = [];
    for (const point of points) {
      while (chain.length > 1 && !turnsLeft(chain.at(-2), chain.at(-1), point)) chain.pop();
      chain.push(point);
    }
    return chain;
  };
  return [...half(sorted), ...half(sorted.reverse())];
}
