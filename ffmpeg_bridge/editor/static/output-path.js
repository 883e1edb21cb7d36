/** @file Splits and builds an export's path: STEM[.{object}][.####]SUFFIX. */

export const OBJECT_PLACEHOLDER = "{object}";
const FRAME_PLACEHOLDER = /[._-]?(#+|%\d*d)$/;

/** The lower-case extension of `path` with its dot, or "". */
export function getSuffix(path) {
  return path.match(/\.[^./\\]+$/)?.[0].toLowerCase() ?? "";
}

/**
 * Change `path` to another format, keeping the rest as the user typed it.
 * @param {string} path
 * @param {{suffix: string, isSequence: boolean, isPerObject: boolean}} target
 * @param {string[]} knownSuffixes Any other extension is part of the name.
 */
export function convertPath(path, { suffix, isSequence, isPerObject }, knownSuffixes) {
  const name = knownSuffixes.includes(getSuffix(path))
    ? path.slice(0, -getSuffix(path).length)
    : path;
  const framePart = isSequence ? (name.match(FRAME_PLACEHOLDER)?.[0] ?? ".####") : "";
  let stem = name.replace(FRAME_PLACEHOLDER, "");
  if (!isPerObject) {
    stem = stem
      .replace(/[._-]\{object\}|\{object\}[/\\]/g, "")
      .replaceAll(OBJECT_PLACEHOLDER, "cutout");
  } else if (!stem.includes(OBJECT_PLACEHOLDER)) {
    stem += `.${OBJECT_PLACEHOLDER}`;
  }
  return stem + framePart + suffix;
}
