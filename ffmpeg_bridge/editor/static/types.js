/** @file The JSDoc types that the modules share. Frame ranges include both ends. */

/**
 * The server's description of the open clip.
 * @typedef {object} ClipDescription
 * @property {string} name
 * @property {number} width
 * @property {number} height
 * @property {number} pixel_aspect
 * @property {number} first_frame
 * @property {number} frame_count
 * @property {number} rate
 * @property {number[]} times Each frame's start time in seconds, and then the clip's end time.
 * @property {{suffix: string, is_movie: boolean, has_alpha: boolean}[]} formats
 * @property {string} output_stem
 */

/** @typedef {ClipDescription & {url: string, last_frame: number}} Clip */
/** @typedef {{index: number, name: string, flagged_share: ?number, notices: string[], has_hints: boolean}} ClipSummary */
/** @typedef {{frame: number, kind: string, object: ?string, value: any}} Hint */
/** @typedef {{grow: number, feather: number, harden: number}} Adjustments */
/** @typedef {"ready" | "preview" | "stale"} MatteKind */
/** @typedef {"overlay" | "matte" | "checkerboard" | "solid" | "source"} View */
/** @typedef {[x: number, y: number]} Point */
/** @typedef {[x: number, y: number, width: number, height: number]} Box */

/**
 * @typedef {object} ExportJob
 * @property {"running" | "done" | "failed" | "cancelled"} status
 * @property {string} command
 * @property {string} output
 * @property {string} label
 * @property {number} completed
 * @property {number} total
 * @property {string[]} messages
 * @property {boolean} is_outdated
 */

/**
 * The fields of the state that the server owns.
 * @typedef {object} ServerState
 * @property {number} version
 * @property {"downloading" | "loading" | "analysing" | "idle" | "error"} status
 * @property {?string} error
 * @property {[first: number, last: number, kind: MatteKind, stamp: number][]} frames
 * @property {number[]} cuts
 * @property {[first: number, last: number, description: string][]} flags
 * @property {{id: string, name: string}[]} objects
 * @property {Hint[]} hints
 * @property {Adjustments} adjustments
 * @property {string} revision
 * @property {boolean} can_undo
 * @property {boolean} can_redo
 * @property {string} hint_file
 * @property {?string} notice
 * @property {?ExportJob} export
 */

/**
 * One frame's source and matte. They are only ever displayed as this pair.
 * @typedef {object} DecodedFrame
 * @property {number} frame
 * @property {ImageBitmap} source
 * @property {?ImageBitmap} matte
 * @property {?MatteKind} kind
 * @property {?number} stamp
 * @property {Map<string, Box>} objectBoxes
 */

/**
 * The fields of the state that a reload restores.
 * @typedef {object} ViewState
 * @property {number} playhead
 * @property {?number} inFrame
 * @property {?number} outFrame
 * @property {View} view
 * @property {string} overlayColour
 * @property {string} solidColour
 * @property {?{zoom: number, centre: Point}} camera Null fits the frame to the viewer.
 * @property {"select" | "brush" | "pan"} tool
 * @property {number} brushRadius
 * @property {boolean} showsAnnotations
 * @property {?string} selectedObject
 * @property {string[]} hiddenObjects
 */

/**
 * @typedef {object} TransientState
 * @property {?DecodedFrame} displayed It lags behind `playhead` while a frame loads.
 * @property {?string} frameError
 * @property {number} speed A multiple of the clip's rate: 0 is paused, and negative is reverse.
 * @property {boolean} isBuffering
 * @property {?Adjustments} draftAdjustments Values that are not saved yet.
 * @property {?Hint} draftHint The box or stroke that is being drawn.
 * @property {Hint[]} pendingHints Hints that the server has not confirmed yet.
 * @property {number} pendingEditCount
 * @property {?Hint} hoveredHint
 * @property {?string} hoveredObject
 * @property {?Point} pointer In frame pixels, not rounded.
 * @property {?{text: string}} toast
 * @property {"connected" | "lost" | "closed"} connection
 */

/** @typedef {ServerState & ViewState & TransientState} State */

/**
 * @typedef {object} Editor
 * @property {Clip} clip
 * @property {?{clips: ClipSummary[], position: number}} batch Null for a single clip.
 * @property {import("./store.js").Store} store
 * @property {import("./session.js").Session} session
 * @property {import("./playback.js").Playback} playback
 * @property {import("./viewport.js").Viewport} viewport
 * @property {import("./timeline-scale.js").TimelineScale} timelineScale
 */

export {};
