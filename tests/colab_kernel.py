"""A kernel that differs from the stock one as Colab's does, in the places that we hook into."""

from ipykernel.ipkernel import IPythonKernel
from ipykernel.kernelapp import IPKernelApp
from ipykernel.zmqshell import ZMQInteractiveShell


class Shell(ZMQInteractiveShell):
    def _showtraceback(self, etype, evalue, stb):
        """An error's message has a field that nbformat does not know."""
        content = {"ename": etype.__name__, "evalue": str(evalue), "traceback": stb}
        hook, self._last_traceback = self.displayhook, stb
        content["error_details"] = {"actions": []}
        hook.session.send(hook.pub_socket, "error", content, hook.parent_header)


class Kernel(IPythonKernel):
    def _shell_class_default(self):
        return Shell

    def complete_request(self, stream, ident, parent):
        """It does not await `do_complete`."""
        reply = self.do_complete(parent["content"]["code"], parent["content"]["cursor_pos"])
        self.session.send(stream, "complete_reply", reply, parent, ident)


def advise_on_imports(shell, etype, error, traceback, tb_offset=None):
    shell.showtraceback((etype, error, traceback))


if __name__ == "__main__":
    app = IPKernelApp.instance(kernel_class=Kernel)
    app.initialize()
    app.shell.set_custom_exc((ImportError,), advise_on_imports)
    app.start()
