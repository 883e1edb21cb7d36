/** @file The export dialog's steps: "options", then "confirm" if files exist, then "job". */
/** @import {Editor, ExportJob, State} from "./types.js" */
import { postJson } from "./api.js";
import { createElement, getElement, setText, showText } from "./dom.js";
import { ExportForm } from "./export-form.js";

const COPIED_DURATION_MS = 1500;
const JOB_HEADINGS = {
  running: "Exporting",
  done: "Exported",
  failed: "The export failed",
  cancelled: "The export was cancelled",
};

export class ExportDialog {
  #editor;
  #form;
  #dialog = getElement("export-dialog");
  #step = "options";
  #latestRequestId = 0;

  constructor(/** @type {Editor} */ editor) {
    const { store, session } = editor;
    this.#editor = editor;
    this.#form = new ExportForm(editor, () => this.#showOptions());
    getElement("export-form").addEventListener("submit", (event) => {
      event.preventDefault();
      this.#submitOptions();
    });
    const clickHandlers = {
      "export-overwrite": () => this.#startExport(true),
      "export-back": () => this.#returnToOptions(),
      "export-again": () => this.#returnToOptions(),
      "export-cancel": () => this.#reportFailure(session.postAction("export/cancel")),
      "copy-command": () => this.#reportFailure(copyCommand()),
    };
    for (const [id, handler] of Object.entries(clickHandlers)) {
      getElement(id).addEventListener("click", handler);
    }
    store.subscribe(["export"], (state) => this.#updateJob(state));
  }

  /** Open on the job if it is running, or if it ended while the dialog was closed. */
  open() {
    const { store, playback } = this.#editor;
    const button = getElement("export-button");
    playback.pause();
    this.#dialog.showModal();
    if (store.state.export?.status === "running" || button.dataset.result) {
      delete button.dataset.result;
      this.#showStep("job");
      this.#updateJob(store.state);
    } else {
      this.#returnToOptions();
    }
  }

  #showStep(step) {
    this.#step = step;
    for (const element of this.#dialog.querySelectorAll("[data-steps]")) {
      element.hidden = !element.dataset.steps.split(" ").includes(step);
    }
  }

  #showOptions() {
    this.#showStep("options");
    this.#form.refreshFields();
    return this.#fetchCommand();
  }

  #returnToOptions() {
    this.#showOptions();
    getElement("export-start").focus();
  }

  /** Show the command for the options. Resolve to null if they are invalid or have changed. */
  async #fetchCommand() {
    const requestId = ++this.#latestRequestId;
    const url = `${this.#editor.clip.url}/export/command`;
    await this.#editor.session.waitForEdits(); // the first one adds --hints
    const result = await postJson(url, this.#form.getOptions()).catch((error) => ({ error }));
    if (requestId !== this.#latestRequestId || this.#step !== "options") return null;
    showText(getElement("export-error"), result.error?.message);
    setText(getElement("export-command"), result.command ?? "");
    return result.error ? null : result;
  }

  async #submitOptions() {
    const result = await this.#showOptions();
    if (!result) return;
    if (result.existing.length === 0) return this.#startExport(false);
    const rows = result.existing.map((path) => createElement("li", {}, path));
    getElement("existing-paths").replaceChildren(...rows);
    this.#showStep("confirm");
    getElement("export-back").focus();
  }

  async #startExport(overwrite) {
    const { store, session } = this.#editor;
    const options = { ...this.#form.getOptions(), overwrite };
    if (!(await this.#reportFailure(session.postAction("export", options)))) return;
    this.#showStep("job");
    this.#updateJob(store.state);
    getElement("export-close").focus();
  }

  /** Resolve to whether `promise` was fulfilled, and show its error if not. */
  async #reportFailure(promise) {
    const message = await promise.then(
      () => null,
      (error) => error.message,
    );
    showText(getElement("export-error"), message);
    return message === null;
  }

  #updateJob(/** @type {State} */ { export: job }) {
    const button = getElement("export-button");
    const isRunning = job?.status === "running";
    const hasJustEnded = job && !isRunning && button.dataset.isRunning === "true";
    if (hasJustEnded && !this.#dialog.open) button.dataset.result = job.status;
    button.dataset.isRunning = isRunning;
    const percentage =
      isRunning && job.total ? ` ${Math.floor((100 * job.completed) / job.total)}%` : "";
    const resultLabel = { done: "Exported", failed: "Export failed" }[button.dataset.result];
    setText(button, isRunning ? `Exporting${percentage}` : (resultLabel ?? "Export"));
    if (job && this.#step === "job") renderJob(job);
  }
}

function renderJob(/** @type {ExportJob} */ job) {
  const isRunning = job.status === "running";
  const counts = job.total ? `${job.label}: ${job.completed} of ${job.total} frames` : "Starting…";
  getElement("export-job").dataset.status = job.status;
  setText(getElement("job-heading"), JOB_HEADINGS[job.status]);
  setText(getElement("job-output"), job.output);
  showText(getElement("job-counts"), isRunning ? counts : null);
  showText(getElement("job-messages"), job.messages.join("\n"));
  setText(getElement("export-command"), job.command);
  getElement("job-progress").value = job.status === "done" ? 1 : job.completed / (job.total || 1);
  getElement("job-outdated").hidden = !job.is_outdated;
  getElement("export-cancel").hidden = !isRunning;
  getElement("export-again").hidden = isRunning;
}

async function copyCommand() {
  await navigator.clipboard.writeText(getElement("export-command").textContent);
  setText(getElement("copy-command"), "Copied");
  setTimeout(() => setText(getElement("copy-command"), "Copy"), COPIED_DURATION_MS);
}
