"""Find patient subgroups, test whether they are real, and assign new patients.

Public names load on first use, so that ``subphenotype --help`` need not import NumPy.
``__init__.pyi`` lists them.
"""

import lazy_loader

__version__ = "0.2.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
