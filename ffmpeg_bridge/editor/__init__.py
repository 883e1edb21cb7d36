"""`vabcut-edit`: a local server, on which a page shows a clip's matte and edits its hints."""
