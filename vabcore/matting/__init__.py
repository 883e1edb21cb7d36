"""From a mask at the proxy's size to a full-size matte or cut-out."""
