/** @file Requests to the server. URLs are relative to the page, whose path holds the token. */

export const HTTP_CONFLICT = 409;
export const HTTP_NO_CONTENT = 204;

export class ApiError extends Error {
  /** `status` is 0 if no response arrived. */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** @param {string} url @param {RequestInit} [options] */
export async function sendRequest(url, options) {
  // Through the HTTP cache, two tabs' long polls of one URL would wait for each other.
  const response = await fetch(url, { cache: "no-store", ...options }).catch(() => {
    throw new ApiError("The server does not respond.", 0);
  });
  if (response.ok) return response;
  const body = await response.json().catch(() => ({}));
  throw new ApiError(body.error ?? `The server gave status ${response.status}.`, response.status);
}

export async function getJson(url) {
  return (await sendRequest(url)).json();
}

export async function postJson(url, body = {}) {
  const headers = { "Content-Type": "application/json" };
  return (await sendRequest(url, { method: "POST", headers, body: JSON.stringify(body) })).json();
}
