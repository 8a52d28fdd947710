import { arrange } from "../lib/dom.js";

// Rows this far beyond the window are built too, so that scrolling and Tab find them ready.
const marginPixels = 300;

/**
 * A list in the page's own scroll that builds only the rows near the window,
 * and the one with the focus. Rows may be of any height.
 * @template {{id: number}} Item
 */
export class VirtualList {
  /**
   * @param {HTMLElement} element
   * @param {(item: Item) => {element: HTMLElement, paint(item: Item): void}} build
   * @param {AbortSignal} signal
   */
  constructor(element, build, signal) {
    this.element = element;
    this.build = build;
    /** @type {Item[]} */
    this.items = [];
    /** @type {Map<number, ReturnType<typeof build>>} */
    this.views = new Map();
    /** @type {Map<number, number>} */
    this.heights = new Map();
    /** The height assumed for a row that has not been seen. */
    this.estimatedHeight = 48;
    /** The top of each item, and then the end of the last. */
    this.offsets = [0];

    addEventListener("scroll", () => this.layOut(), { signal, passive: true });
    addEventListener("resize", () => this.layOut(), { signal });
  }

  /** @param {Item[]} items */
  show(items) {
    this.items = items;
    for (const item of items) this.views.get(item.id)?.paint(item);
    this.layOut();
  }

  /** Builds the rows in view. Measuring them may bring others into view, hence the second pass. */
  layOut() {
    this.place();
    if (this.measure()) this.place();
  }

  place() {
    const top = -this.element.getBoundingClientRect().top;
    const focused = [...this.views].find(([, view]) => view.element.contains(document.activeElement))?.[0];
    /** @type {typeof this.views} */
    const views = new Map();
    this.offsets = [0];
    let y = 0;
    for (const item of this.items) {
      const end = y + (this.heights.get(item.id) ?? this.estimatedHeight);
      if (item.id === focused || (end > top - marginPixels && y < top + innerHeight + marginPixels)) {
        const view = this.views.get(item.id) ?? this.build(item);
        if (!this.views.has(item.id)) view.paint(item);
        view.element.style.top = `${y}px`;
        views.set(item.id, view);
      }
      this.offsets.push(end);
      y = end;
    }
    this.views = views;
    this.element.style.height = `${y}px`;
    arrange(this.element, [...views.values()].map((view) => view.element));
  }

  /** @returns {boolean} whether any height was not as assumed */
  measure() {
    let changed = false;
    let least = Infinity;
    for (const [id, { element }] of this.views) {
      const height = element.offsetHeight;
      if (height === 0) return false; // not in the document yet
      changed ||= height !== (this.heights.get(id) ?? this.estimatedHeight);
      least = Math.min(least, height);
      this.heights.set(id, height);
    }
    if (changed) this.estimatedHeight = least;
    return changed;
  }

  /**
   * The gap between rows that is nearest to a height in the window: 0 is above the first.
   * @param {number} clientY
   */
  gapAt(clientY) {
    const y = clientY - this.element.getBoundingClientRect().top;
    const gap = this.items.findIndex((_, i) => y < (this.offsets[i] + this.offsets[i + 1]) / 2);
    return gap < 0 ? this.items.length : gap;
  }

  /**
   * Scrolls to an item and returns its element.
   * @param {number} id
   */
  reveal(id) {
    const index = this.items.findIndex((item) => item.id === id);
    if (index >= 0 && !this.views.has(id)) {
      scrollBy(0, this.element.getBoundingClientRect().top + this.offsets[index] - innerHeight / 2);
      this.layOut();
    }
    const element = this.views.get(id)?.element;
    element?.scrollIntoView({ block: "nearest" });
    return element;
  }
}
