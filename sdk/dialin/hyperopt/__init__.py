"""hyperopt with its studies stored in Dialin. Change the import, and nothing else:

    from dialin.hyperopt import fmin, hp, tpe

Every name but `fmin` and `auto` is hyperopt's own. `algo=auto.suggest` uses Dialin's default strategy.
"""

import sys
from typing import Any

import hyperopt
import hyperopt.early_stop

from dialin.hyperopt import auto
from dialin.hyperopt.bridge import fmin

__all__ = ["auto", "fmin"]
__all__ += [name for name in dir(hyperopt) if not name.startswith("_") and name != "fmin"]

# So that `from dialin.hyperopt.pyll import scope` works too.
for _name, _module in list(sys.modules.items()):
    if _name.startswith("hyperopt.") and _name != "hyperopt.fmin":
        sys.modules[f"dialin.{_name}"] = _module


def __getattr__(name: str) -> Any:
    if name.startswith("__"):
        raise AttributeError(name)
    return getattr(hyperopt, name)
