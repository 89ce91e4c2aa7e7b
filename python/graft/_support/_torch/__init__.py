"""Every use of PyTorch's private API, so that a new version needs a look at this package alone."""

# ruff: noqa: F403
from graft._support._torch._aot import *
from graft._support._torch._autograd import *
from graft._support._torch._containers import *
from graft._support._torch._custom_operators import *
from graft._support._torch._export import *
from graft._support._torch._frames import *
from graft._support._torch._memory import *
from graft._support._torch._model_calls import *
from graft._support._torch._modes import *
from graft._support._torch._operators import *
from graft._support._torch._optimizers import *
from graft._support._torch._replay import *
from graft._support._torch._settings import *
from graft._support._torch._sizes import *
