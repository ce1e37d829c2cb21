"""The "Python (RLM)" kernel: ipykernel, with the extension already loaded."""

import os
import sys
from pathlib import Path
from typing import Any

from ipykernel.ipkernel import IPythonKernel
from ipykernel.kernelapp import IPKernelApp

from ipyrlm.jupyter import encryption
from ipyrlm.jupyter.extension import attach


class RlmKernel(IPythonKernel):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)  # type: ignore[no-untyped-call]
        attach(self.shell)


if __name__ == "__main__":
    if "-f" in sys.argv[:-1]:
        encryption.exit_if_unsupported(Path(sys.argv[sys.argv.index("-f") + 1]))
    # Under -P, the notebook's folder is not on the path. Add it last: the user's modules can then
    # be imported, but a repository under inspection cannot shadow a library that we load later.
    if not os.environ.get("PYTHONSAFEPATH"):
        sys.path.append("")
    IPKernelApp.launch_instance(kernel_class=RlmKernel)
