"""The commands `vabcut` and `vabfilter`. Slow imports wait until options are parsed."""
