/**
 * A least-recently-used cache of promises. A rejected promise is removed.
 * @template Value
 */
export class PromiseCache {
  /** @type {Map<string, Promise<Value>>} In order of last use. */
  #entries = new Map();
  #capacity;
  #onEvict;

  /** @param {number} capacity @param {(value: Value) => void} [onEvict] */
  constructor(capacity, onEvict) {
    this.#capacity = capacity;
    this.#onEvict = onEvict;
  }

  /** @param {string} key @param {() => Promise<Value>} load Called if `key` is not cached. */
  getOrLoad(key, load) {
    let promise = this.#entries.get(key);
    if (!promise) {
      promise = load();
      promise.catch(() => this.#entries.delete(key));
    }
    this.#entries.delete(key);
    this.#entries.set(key, promise);
    if (this.#entries.size > this.#capacity) {
      const [[oldestKey, oldestPromise]] = this.#entries;
      this.#entries.delete(oldestKey);
      oldestPromise.then(this.#onEvict, () => {});
    }
    return promise;
  }
}
