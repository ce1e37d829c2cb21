"""The "Python (RLM)" kernel: ipykernel, with the extension already loaded."""

from typing import Any

from ipykernel.ipkernel import IPythonKernel
from ipykernel.kernelapp import IPKernelApp

from ipyrlm.jupyter.notebook import attach


class RlmKernel(IPythonKernel):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)  # type: ignore[no-untyped-call]
        attach(self.shell)


if __name__ == "__main__":
    IPKernelApp.launch_instance(kernel_class=RlmKernel)
