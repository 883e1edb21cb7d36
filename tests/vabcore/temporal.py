"""The streaming functions with the `temporal` method, which is fast and loads no model."""

from functools import partial

import vabcore

generate_temporal_mattes = partial(vabcore.mattes, method="temporal")
generate_temporal_cutouts = partial(vabcore.cutouts, method="temporal")
