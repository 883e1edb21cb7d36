export function clamp(value, min, max) {
  return Math.min(Math.max(value, min), max);
}

/** Format `seconds` as minutes, seconds and milliseconds: "01:02.500". */
export function formatTime(seconds) {
  const milliseconds = Math.round(seconds * 1000);
  const minutes = String(Math.floor(milliseconds / 60_000)).padStart(2, "0");
  return `${minutes}:${((milliseconds % 60_000) / 1000).toFixed(3).padStart(6, "0")}`;
}

export function formatRange(first, last) {
  return first === last ? `${first}` : `${first}–${last}`;
}
