/** @import {State} from "./types.js" */

/** The page's state, with subscriptions by key. Values are replaced, never mutated. */
export class Store {
  /** @type {{keys: ?(keyof State)[], listener: (state: State) => void}[]} */
  #subscriptions = [];

  /** @param {State} state */
  constructor(state) {
    this.state = state;
  }

  /** @param {Partial<State>} changes */
  update(changes) {
    const previous = this.state;
    const next = (this.state = { ...previous, ...changes });
    for (const { keys, listener } of this.#subscriptions) {
      if ((keys ?? Object.keys(changes)).some((key) => previous[key] !== next[key]))
        listener(this.state);
    }
  }

  /**
   * Call `listener` now, and whenever the value of one of `keys` changes.
   * @param {?(keyof State)[]} keys Null means every key.
   * @param {(state: State) => void} listener
   */
  subscribe(keys, listener) {
    this.#subscriptions.push({ keys, listener });
    listener(this.state);
  }
}
