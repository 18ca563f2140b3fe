// A flow's graph, in the frame of templates/graph.html. The server lays it out, and the page says how each node looks.

import { call } from "./api.js";
import { find } from "./dom.js";
import { notice } from "./messages.js";
import { Viewport } from "./viewport.js";

const ZOOM_STEP = 1.3;
const READABLE_SCALE = 0.85;
/** A graph starts whole if it fits at this scale. */
const LEAST_WHOLE_SCALE = 0.58;
/** Below this no text can be read, and nodes are plain boxes. */
const FAR_SCALE = 0.3;
/** With more nodes than this, what is far out of view is kept out of the document. Hiding it would still cost. */
const MOST_RENDERED = 300;
/** More than an open flow's padding, so that its heading counts as above its first jobs and not beside them. */
const LEAST_STEP = 20;
/** @type {Record<string, [number, number] | undefined>} */
const DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/**
 * @typedef {{id: string, parents: number[], container: number | null, isFlow: boolean}} Node
 * @typedef {{icon: string, tone: string, words: string, note?: string, attempts?: number}} Look
 * @typedef {{element: SVGElement, parent: Element, isShown: boolean}} Shape
 * @typedef {Shape & import("./viewport.js").Box & {isStale: boolean}} Drawn
 * @typedef {Shape & {from: number, to: number, left: number, right: number}} Edge
 * @typedef {object} Behaviour
 * @property {(node: number) => void} activate On a click, or Space.
 * @property {(node: number) => Look | undefined} [lookOf]
 * @property {() => void} [loaded] Called when `nodes` is new, before anything is painted.
 * @property {(node: number) => void} [moved] Called when another node has become the current one.
 */

/**
 * The child of a node that has this class, which is made if need be.
 * @param {Element} node
 * @param {string} tag
 * @param {Record<string, string | number> & {class: string}} attributes
 */
function part(node, tag, attributes) {
  const child =
    node.querySelector(`.${attributes.class}`) ?? node.appendChild(document.createElementNS(node.namespaceURI, tag));
  for (const [name, value] of Object.entries(attributes)) child.setAttribute(name, String(value));
  return child;
}

/**
 * Takes the elements that match out of a picture.
 * @param {SVGSVGElement} picture
 * @param {string} selector
 * @returns {Shape[]}
 */
function takeShapes(picture, selector) {
  return [.../** @type {NodeListOf<SVGElement>} */ (picture.querySelectorAll(selector))].map((element) => {
    const parent = element.parentElement ?? picture;
    element.remove();
    return { element, parent, isShown: false };
  });
}

/**
 * @param {Shape} shape
 * @param {boolean} isShown
 */
function setShown(shape, isShown) {
  if (isShown === shape.isShown) return;
  if (isShown) shape.parent.append(shape.element);
  else shape.element.remove();
  shape.isShown = isShown;
}

export class Graph {
  /**
   * Every node, drawn or not. Each comes after its parents and its container.
   * @type {Node[]}
   */
  nodes = [];
  /** The node that the keyboard is on. */
  current = 0;
  #frame;
  #behaviour;
  #canvas;
  #viewport;
  /** @type {Map<number, Drawn>} */
  #drawn = new Map();
  /** @type {Edge[]} */
  #edges = [];
  /** @type {Shape[]} */
  #selected = [];
  /** @type {Set<number> | undefined} */
  #open;
  /** @type {Set<number>} */
  #found = new Set();
  #loads = 0;

  /**
   * @param {HTMLElement} frame
   * @param {Behaviour} behaviour
   */
  constructor(frame, behaviour) {
    this.#frame = frame;
    this.#behaviour = behaviour;
    this.#canvas = find(".canvas", HTMLElement, frame);
    this.#viewport = new Viewport(this.#canvas, () => this.#render());
    this.#canvas.addEventListener("click", (event) => this.#click(event));
    this.#canvas.addEventListener("keydown", (event) => this.#key(event));
    for (const button of frame.querySelectorAll("button")) {
      button.addEventListener("click", () => this.#zoom(button.value));
    }
    const search = find("input", HTMLInputElement, frame);
    search.addEventListener("input", () => this.#search(search.value));
    search.addEventListener("keydown", (event) => {
      if (event.key !== "Enter") return;
      event.preventDefault();
      this.#nextFound(event.shiftKey ? -1 : 1);
    });
  }

  /**
   * Draws all of it if that can be read, and else the part around `first`.
   * @param {() => Promise<number | undefined>} [first]
   */
  async start(first) {
    if (!(await this.#load())) return;
    const node = await first?.();
    if (node !== undefined) await this.#openAround(node);
    const whole = this.#viewport.fittingScale;
    this.#viewport.zoom(whole < LEAST_WHOLE_SCALE ? READABLE_SCALE : whole);
    this.#viewport.pan(-this.#viewport.view.x, 0);
    await this.goTo(node ?? 0);
    this.#frame.ariaBusy = null;
  }

  /**
   * Makes a node the current one, and brings it into view.
   * @param {number} node
   */
  async goTo(node) {
    await this.#openAround(node);
    const [old, drawn] = [this.#drawn.get(this.current), this.#drawn.get(node)];
    if (!drawn) return;
    old?.element.removeAttribute("tabindex");
    drawn.element.setAttribute("tabindex", "0");
    this.current = node;
    if (this.#viewport.scale < FAR_SCALE) this.#viewport.zoom(READABLE_SCALE);
    this.#viewport.reveal(drawn);
    this.#behaviour.moved?.(node);
  }

  /**
   * Marks one node and its edges, or none.
   * @param {number} [node]
   */
  select(node) {
    for (const { element } of this.#selected) element.classList.remove("selected");
    const drawn = this.#drawn.get(node ?? -1);
    const end = Number(drawn?.parent.getAttribute("data-grid") ?? node);
    const edges = this.#edges.filter(({ from, to }) => from === end || to === end);
    this.#selected = drawn ? [drawn, ...edges] : [];
    for (const { element } of this.#selected) element.classList.add("selected");
    // On top of the edges whose lanes they share.
    for (const { element, parent, isShown } of edges) if (isShown) parent.append(element);
  }

  /**
   * Asks again how these nodes look.
   * @param {Iterable<number>} nodes
   */
  repaint(nodes) {
    for (const node of nodes) {
      const drawn = this.#drawn.get(node);
      if (drawn) drawn.isStale = true;
    }
    this.#render();
  }

  /** Says whether it was drawn. */
  async #load() {
    const turn = ++this.#loads;
    const open = this.#open ? `&open=${[...this.#open]}` : "";
    const answer = await call("GET", this.#frame.dataset.source + open).catch((error) => error);
    if (turn !== this.#loads) return false;
    this.#drawn.clear();
    this.#edges = [];
    if (answer instanceof Error) {
      this.#open = undefined;
      this.#canvas.replaceChildren(notice(answer, "warn"));
      this.#frame.ariaBusy = null;
      return false;
    }
    this.nodes = answer.nodes;
    this.#open = new Set(answer.open);
    const picture = find("svg", SVGSVGElement, new DOMParser().parseFromString(answer.svg, "image/svg+xml"));
    picture.setAttribute("role", "group");
    for (const shape of takeShapes(picture, ".node")) {
      const { element } = shape;
      const [x = 0, y = 0] =
        element
          .getAttribute("transform")
          ?.match(/[\d.]+/g)
          ?.map(Number) ?? [];
      const [width = 0, height = 0] = ["width", "height"].map((it) => Number(element.children[0]?.getAttribute(it)));
      this.#drawn.set(Number(element.dataset.node), { ...shape, x, y, width, height, isStale: true });
    }
    this.#edges = takeShapes(picture, "[data-from]").map((shape) => {
      const [from = 0, to = 0] = ["data-from", "data-to"].map((end) => Number(shape.element.getAttribute(end)));
      return { ...shape, from, to, left: this.#drawn.get(from)?.x ?? 0, right: this.#drawn.get(to)?.x ?? 0 };
    });
    this.#viewport.show(picture);
    this.#behaviour.loaded?.();
    return true;
  }

  #render() {
    const isFar = this.#viewport.scale < FAR_SCALE;
    const { x, y, width, height } = this.#viewport.view;
    this.#canvas.classList.toggle("far", isFar);
    const isSmall = this.#drawn.size <= MOST_RENDERED;
    /** @type {(left: number, right: number) => boolean} */
    const isNear = (left, right) => right > x - width / 2 && left < x + width * 1.5;
    for (const edge of this.#edges) setShown(edge, isSmall || (!isFar && isNear(edge.left, edge.right)));
    for (const [node, drawn] of this.#drawn) {
      const isLevel = Math.abs(drawn.y - y - height / 2) < height;
      setShown(drawn, isSmall || node === this.current || (isLevel && isNear(drawn.x, drawn.x + drawn.width)));
      if (!drawn.isShown || !drawn.isStale) continue;
      const look = this.#behaviour.lookOf?.(node);
      drawn.element.dataset.tone = look?.tone ?? "";
      drawn.element.classList.toggle("found", this.#found.has(node));
      if (!isFar) this.#label(node, drawn, look);
      drawn.isStale = isFar;
    }
  }

  /**
   * @param {number} node
   * @param {Drawn} drawn
   * @param {Look | undefined} look
   */
  #label(node, { element, width }, look) {
    const { id = "", isFlow = false } = this.nodes[node] ?? {};
    const attempts = look?.attempts ?? 0;
    const label = [id, look?.words, attempts > 1 && `${attempts} attempts`].filter(Boolean).join(", ");
    element.setAttribute("role", "button");
    part(element, "title", { class: "tip" }).textContent = label;
    if (isFlow) {
      element.setAttribute("aria-expanded", String(this.#open?.has(node)));
      part(element, "rect", { class: "opener", x: width - 36, width: 36, height: 44 });
    }
    if (!look) return;
    element.dataset.icon = look.icon;
    part(element, "use", { class: "icon", href: `#i-${look.icon}`, x: 10, y: 14, width: 16, height: 16 });
    const note = find(".note", SVGElement, element);
    note.dataset.own ??= note.textContent ?? "";
    note.textContent = look.note ?? note.dataset.own;
    if (attempts < 2) return;
    part(element, "rect", { class: "badge", x: width - 36, y: -7, width: 30, height: 15, rx: 7.5 });
    part(element, "text", { class: "attempts", x: width - 21, y: 4 }).textContent = `×${attempts}`;
  }

  /** @param {number} node */
  async #openAround(node) {
    if (this.#drawn.has(node) || !this.nodes[node]) return;
    for (let flow = this.nodes[node]?.container; flow != null; flow = this.nodes[flow]?.container)
      this.#open?.add(flow);
    await this.#load();
  }

  /**
   * Opens or closes an embedded flow, which stays where it is on the screen.
   * @param {number} flow
   */
  async #toggle(flow) {
    const [before, view] = [this.#drawn.get(flow), this.#viewport.view];
    if (!this.#open?.delete(flow)) this.#open?.add(flow);
    const after = (await this.#load()) && this.#drawn.get(flow);
    if (!before || !after) return;
    const now = this.#viewport.view;
    this.#viewport.pan(after.x - now.x - before.x + view.x, after.y - now.y - before.y + view.y);
    await this.#focus(flow);
  }

  /** @param {number} node */
  async #focus(node) {
    await this.goTo(node);
    this.#drawn.get(node)?.element.focus({ preventScroll: true });
  }

  /** @param {MouseEvent} event */
  async #click({ target }) {
    const element = target instanceof Element && target.closest(".node");
    if (!(element instanceof SVGElement)) return;
    const node = Number(element.dataset.node);
    if (target instanceof Element && target.matches(".opener")) return this.#toggle(node);
    await this.#focus(node);
    this.#behaviour.activate(node);
  }

  /** @param {KeyboardEvent} event */
  #key(event) {
    const { key } = event;
    const direction = DIRECTIONS[key];
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (direction) this.#focus(this.#nearest(direction));
    else if (key === "Enter" && this.nodes[this.current]?.isFlow) this.#toggle(this.current);
    else if (key === "Enter" || key === " ") this.#behaviour.activate(this.current);
    else if (["+", "=", "-", "0"].includes(key)) this.#zoom(key);
    else return;
    event.preventDefault();
  }

  /** @param {[number, number]} direction */
  #nearest([right, down]) {
    const from = this.#drawn.get(this.current) ?? { x: 0, y: 0 };
    let [best, least] = [this.current, Infinity];
    for (const [node, { x, y }] of this.#drawn) {
      const ahead = (x - from.x) * right + (y - from.y) * down;
      const distance = ahead + 2 * Math.abs((x - from.x) * down + (y - from.y) * right);
      if (ahead > LEAST_STEP && distance < least) [best, least] = [node, distance];
    }
    return best;
  }

  /** @param {string} key */
  #zoom(key) {
    this.#viewport.zoom(key === "0" ? 0 : this.#viewport.scale * (key === "-" ? 1 / ZOOM_STEP : ZOOM_STEP));
  }

  /** @param {string} text */
  #search(text) {
    const wanted = text.trim().toLowerCase();
    const before = this.#found;
    const ids = this.nodes.map(({ id }) => id.toLowerCase());
    this.#found = new Set(ids.flatMap((id, node) => (wanted && id.includes(wanted) ? [node] : [])));
    this.repaint([...before, ...this.#found]);
    this.#showFound(ids.includes(wanted) ? ids.indexOf(wanted) : [...this.#found][0], wanted ? "No job" : "");
  }

  /** @param {number} step */
  #nextFound(step) {
    const found = [...this.#found];
    if (found.length === 1) this.#focus(found[0] ?? 0);
    else if (found.length) this.#showFound(found.at((found.indexOf(this.current) + step) % found.length));
  }

  /**
   * @param {number | undefined} node
   * @param {string} otherwise
   */
  #showFound(node, otherwise = "") {
    const place = node === undefined ? otherwise : `${[...this.#found].indexOf(node) + 1} of ${this.#found.size}`;
    find("output", HTMLElement, this.#frame).textContent = place;
    if (node !== undefined) this.goTo(node);
  }
}
