// Pans and zooms a picture. Panning is the browser's own scrolling, so wheels, touch and scroll bars all work.

const MOST_ZOOM = 1.6;
const DRAG_AFTER = 4;

/** @typedef {{x: number, y: number, width: number, height: number}} Box */

export class Viewport {
  scale = 1;
  #scroller;
  #moved;
  /** @type {SVGSVGElement | undefined} */
  #picture;

  /**
   * @param {HTMLElement} scroller
   * @param {() => void} moved Called when another part may have come into view.
   */
  constructor(scroller, moved) {
    this.#scroller = scroller;
    this.#moved = moved;
    scroller.addEventListener("scroll", moved);
    new ResizeObserver(moved).observe(scroller);
    scroller.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    scroller.addEventListener("pointerdown", (event) => this.#drag(event));
    this.#pinch();
  }

  /** @param {SVGSVGElement} picture */
  show(picture) {
    this.#picture = picture;
    this.#scroller.replaceChildren(picture);
    this.#resize(this.scale);
  }

  /** The scale at which all of it shows. */
  get fittingScale() {
    const { width = 1, height = 1 } = this.#picture?.viewBox.baseVal ?? {};
    return Math.min(1, (this.#scroller.offsetWidth - 2) / width, (this.#scroller.offsetHeight - 2) / height);
  }

  /**
   * The part in view, in the picture's own units.
   * @returns {Box}
   */
  get view() {
    const outer = this.#scroller.getBoundingClientRect();
    const inner = this.#picture?.getBoundingClientRect() ?? outer;
    const { scale } = this;
    return {
      x: (outer.x - inner.x) / scale,
      y: (outer.y - inner.y) / scale,
      width: this.#scroller.clientWidth / scale,
      height: this.#scroller.clientHeight / scale,
    };
  }

  /**
   * Scrolls by a distance in the picture's own units.
   * @param {number} x
   * @param {number} y
   */
  pan(x, y) {
    this.#scroller.scrollBy(x * this.scale, y * this.scale);
    this.#moved();
  }

  /**
   * Brings a box to the middle, unless it is in view.
   * @param {Box} box
   */
  reveal({ x, y, width, height }) {
    const view = this.view;
    /** @type {(start: number, length: number, from: number, room: number) => number} */
    const toMiddle = (start, length, from, room) =>
      start >= from && start + length <= from + room ? 0 : start - from - Math.max(0, room - length) / 2;
    this.pan(toMiddle(x, width, view.x, view.width), toMiddle(y, height, view.y, view.height));
  }

  /**
   * @param {number} scale
   * @param {{clientX: number, clientY: number}} [anchor] What stays in its place. The default is the middle.
   */
  zoom(scale, anchor) {
    const outer = this.#scroller.getBoundingClientRect();
    const x = anchor ? anchor.clientX - outer.x : outer.width / 2;
    const y = anchor ? anchor.clientY - outer.y : outer.height / 2;
    const [before, old] = [this.view, this.scale];
    this.#resize(Math.min(MOST_ZOOM, Math.max(this.fittingScale, scale)));
    const after = this.view;
    this.pan(before.x + x / old - after.x - x / this.scale, before.y + y / old - after.y - y / this.scale);
  }

  /** @param {number} scale */
  #resize(scale) {
    this.scale = scale;
    const { width = 0, height = 0 } = this.#picture?.viewBox.baseVal ?? {};
    this.#picture?.setAttribute("width", String(width * scale));
    this.#picture?.setAttribute("height", String(height * scale));
  }

  /**
   * A touchpad's pinch comes as a wheel with Ctrl.
   * @param {WheelEvent} event
   */
  #wheel(event) {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    this.zoom(this.scale * Math.exp(-Math.max(-25, Math.min(25, event.deltaY)) / 100), event);
  }

  /** @param {PointerEvent} start */
  #drag(start) {
    if (start.pointerType !== "mouse" || start.button !== 0) return;
    const scroller = this.#scroller;
    const { scrollLeft, scrollTop } = scroller;
    const ended = new AbortController();
    const move = (/** @type {PointerEvent} */ event) => {
      const [x, y] = [event.clientX - start.clientX, event.clientY - start.clientY];
      // Capturing also takes the click away from the job under the pointer.
      if (Math.hypot(x, y) > DRAG_AFTER) scroller.setPointerCapture(event.pointerId);
      if (scroller.hasPointerCapture(event.pointerId)) scroller.scrollTo(scrollLeft - x, scrollTop - y);
    };
    addEventListener("pointermove", move, { signal: ended.signal });
    for (const end of ["pointerup", "pointercancel"]) addEventListener(end, () => ended.abort(), { once: true });
  }

  #pinch() {
    let scalePerPixel = 0;
    const follow = (/** @type {TouchEvent} */ { type, touches: [one, other] }) => {
      if (!one || !other) return;
      const apart = Math.hypot(one.clientX - other.clientX, one.clientY - other.clientY);
      const between = { clientX: (one.clientX + other.clientX) / 2, clientY: (one.clientY + other.clientY) / 2 };
      if (type === "touchstart") scalePerPixel = this.scale / apart;
      else this.zoom(scalePerPixel * apart, between);
    };
    this.#scroller.addEventListener("touchstart", follow, { passive: true });
    this.#scroller.addEventListener("touchmove", follow, { passive: true });
  }
}
