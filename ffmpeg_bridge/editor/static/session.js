/** @import {Clip, Hint, ServerState, State} from "./types.js" */
/** @import {Store} from "./store.js" */
import { HTTP_CONFLICT, getJson, postJson } from "./api.js";

const RETRY_DELAY_MS = 500;

/** Copies the server's state into the store, and sends edits to the server one at a time. */
export class Session {
  #clip;
  #store;
  /** @type {Promise<unknown>} */
  #editQueue = Promise.resolve();
  #conflictCount = 0;

  constructor(/** @type {Clip} */ clip, /** @type {Store} */ store) {
    this.#clip = clip;
    this.#store = store;
    addEventListener("beforeunload", (event) => {
      if (store.state.pendingEditCount > 0) event.preventDefault();
    });
  }

  /** Long-poll the server's state, until another tab opens another clip. */
  async pollState() {
    let hasFailed = false;
    while (true) {
      try {
        // Without a version the response is immediate, which shows that the server is back.
        const query = hasFailed ? "" : `?after=${this.#store.state.version}`;
        this.#applyState(await getJson(`${this.#clip.url}/state${query}`));
        this.#store.update({ connection: "connected" });
        hasFailed = false;
      } catch (error) {
        if (error.status === HTTP_CONFLICT) return this.#store.update({ connection: "closed" });
        // Leaving the page also aborts a request, so one failure is not reported.
        if (hasFailed) this.#store.update({ connection: "lost" });
        hasFailed = true;
        await new Promise((resolve) => setTimeout(resolve, RETRY_DELAY_MS));
      }
    }
  }

  /** POST `body` to one of the clip's routes that respond with the state. */
  async postAction(route, body) {
    this.#applyState(await postJson(`${this.#clip.url}/${route}`, body));
  }

  /**
   * Queue an edit, and resolve to whether it was saved. A failure is shown as a toast.
   * @param {object | ((state: State) => ?object)} edit A function is called when the edit is sent.
   */
  sendEdit(edit) {
    const conflictCount = this.#conflictCount;
    this.#changePendingEditCount(1);
    const result = this.#editQueue.then(async () => {
      try {
        const body = typeof edit === "function" ? edit(this.#store.state) : edit;
        // An edit queued before a conflict was made without seeing the other change.
        if (!body || conflictCount !== this.#conflictCount) return false;
        await this.postAction("edits", { ...body, revision: this.#store.state.revision });
        return true;
      } catch (error) {
        if (error.status === HTTP_CONFLICT) this.#conflictCount++;
        this.#store.update({ toast: { text: error.message } });
        return false;
      } finally {
        this.#changePendingEditCount(-1);
      }
    });
    this.#editQueue = result;
    return result;
  }

  waitForEdits() {
    return this.#editQueue;
  }

  /** Add a keep, drop, box or stroke hint. It is drawn at once, as pending. */
  async addHint(/** @type {Hint} */ hint) {
    const store = this.#store;
    store.update({ pendingHints: [...store.state.pendingHints, hint], toast: null });
    const { frame, object } = hint;
    await this.sendEdit({ action: hint.kind, frame, object, ...getEditFields(hint) });
    store.update({ pendingHints: store.state.pendingHints.filter((other) => other !== hint) });
  }

  /** The index is looked up when the edit is sent, since earlier edits can change it. */
  deleteHint(/** @type {Hint} */ hint) {
    return this.sendEdit(({ hints }) => {
      const index = hints.findLastIndex((other) => isJsonEqual(other, hint));
      return index < 0 ? null : { action: "delete_hint", index };
    });
  }

  #changePendingEditCount(difference) {
    this.#store.update({ pendingEditCount: this.#store.state.pendingEditCount + difference });
  }

  /** Unchanged fields keep their identity, so that their subscribers are not called. */
  #applyState(/** @type {ServerState} */ serverState) {
    const { state } = this.#store;
    if (serverState.version < state.version) return;
    const changedEntries = Object.entries(serverState).filter(
      ([key, value]) => !isJsonEqual(value, state[key]),
    );
    this.#store.update(Object.fromEntries(changedEntries));
  }
}

function getEditFields(/** @type {Hint} */ { kind, value }) {
  if (kind === "stroke") return { points: value.points, radius: value.radius, is_kept: value.keep };
  return kind === "box" ? { box: value } : { point: value };
}

function isJsonEqual(first, second) {
  return JSON.stringify(first) === JSON.stringify(second);
}
