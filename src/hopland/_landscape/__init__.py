"""The landscape: the GP-LVM, the energy surface over it, and paths on that surface."""

from ._chart import Decoder, Encoder
from ._gplvm import fit_gplvm, fit_to_embedding
from ._landscape import Landscape, central_point
from ._layout import quick_layout
from ._posterior import Posterior
from ._surface import Surface
