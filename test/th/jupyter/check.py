"""Checks the Jupyter kernel through jupyter_client, nbclient and jupyter_kernel_test.

    python test/th/jupyter/check.py [unittest's arguments]

The kernel is installed in a temporary folder. TH names another `th` than the build's.
"""

import base64
import os
import pathlib
import subprocess
import sys
import tempfile
import time
import unittest

import jupyter_kernel_test
import nbclient
import nbformat
from jupyter_client.manager import KernelManager, start_new_kernel
from jupyter_client.session import Session

TH = os.environ.get("TH", str(pathlib.Path(__file__).resolve().parents[3] / "build/bin/th"))
PATIENCE = 60
FOLDER = tempfile.TemporaryDirectory()


def setUpModule():
    os.environ["JUPYTER_DATA_DIR"] = FOLDER.name
    os.chdir(FOLDER.name)
    subprocess.run([TH, "--install-kernel"], check=True, stdout=subprocess.DEVNULL)


def tearDownModule():
    FOLDER.cleanup()


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()


def is_running(pid):
    try:
        return pathlib.Path(f"/proc/{pid}/stat").read_text().rsplit(") ", 1)[1][0] != "Z"
    except OSError:
        return False


def family(pid):
    return [pid, *map(int, pathlib.Path(f"/proc/{pid}/task/{pid}/children").read_text().split())]


class Conformance(jupyter_kernel_test.KernelTests):
    kernel_name, language_name, file_extension = "moonflow", "lua", ".lua"
    code_hello_world = "print('hello, world')"
    code_stderr = "io.stderr:write('oops')"
    code_generate_error = "error('oops')"
    code_execute_result = [{"code": "6 * 7", "result": "42"}, {"code": "x = 'é'\nx", "result": "é"}]
    code_display_data = [{"code": "require('image').display(torch.eye(4))", "mime": "image/png"}]
    code_inspect_sample = "torch.sum"
    completion_samples = [
        {"text": "torch.cums", "matches": {"cumsum"}},
        {"text": "x ", "matches": set()},
    ]
    complete_code_samples = ["1", "x = 2", "?torch.sum", "$ ls", ""]
    incomplete_code_samples = ["for i = 1, 2 do", "f(1,", "x = [[a"]
    invalid_code_samples = ["x = = 1", "end"]
    code_history_pattern = "6 * ?"
    supported_history_operations = ("tail", "range", "search")


class Welcome(jupyter_kernel_test.IopubWelcomeTests):
    kernel_name, support_iopub_welcome = "moonflow", True


class Kernel(unittest.TestCase):
    """Each test has a kernel of its own."""

    def setUp(self):
        self.manager, self.client = start_new_kernel(kernel_name="moonflow")
        self.addCleanup(self.manager.shutdown_kernel)
        self.addCleanup(self.client.stop_channels)

    def messages(self, request):
        while True:
            message = self.client.get_iopub_msg(timeout=PATIENCE)
            if message["parent_header"].get("msg_id") != request:
                continue
            if message["content"].get("execution_state") == "idle":
                return
            if message["msg_type"] not in ("status", "execute_input"):
                yield {"type": message["msg_type"], **message["content"]}

    def reply(self, request):
        while True:
            message = self.client.get_shell_msg(timeout=PATIENCE)
            if message["parent_header"]["msg_id"] == request:
                return message["content"]

    def cell(self, code, **options):
        request = self.client.execute(code, **options)
        return self.reply(request), list(self.messages(request))

    def value(self, code):
        reply, outputs = self.cell(code)
        self.assertEqual(reply["status"], "ok", reply)
        return outputs[-1]["data"]["text/plain"]

    def text(self, code):
        return "".join(output.get("text", "") for output in self.cell(code)[1])

    def start(self, code):
        """Returns once the cell has written something."""
        request = self.client.execute(code)
        next(self.messages(request))
        return request


class Cells(Kernel):
    def test_are_entries_of_the_prompt(self):
        self.assertEqual(self.value("local a = 40\nb = 2\na + b -- the sum"), "42")
        self.assertEqual(self.value("_, a, b"), "42\tnil\t2")
        self.assertEqual(self.cell("1 + 1;")[1], [])
        self.assertIn("a local ends with its cell", self.text("local c = 1"))
        self.assertIn("torch.range", self.text("?torch.arange"))
        self.assertEqual(self.text("$ echo hi"), "hi\n")
        self.assertLess(len(self.value("torch.rand(1000, 1000)")), 1000)

    def test_errors_have_the_frames_of_cells(self):
        self.cell("function f()\n torch.ones(2):select(5, 1)\nend")
        reply, [error] = self.cell("\nf()")
        self.assertRegex(reply["evalue"], r"^cell 1:2: select")
        self.assertEqual(
            error["traceback"][-2:], ["\tcell 1:2: in function 'f'", "\tcell 2:2: in main chunk"]
        )
        for code in [
            "for i = 1, 2 do",
            "x = = 1",
            "error()",
            "error({})",
            "error('\\255')",
            "error(setmetatable({}, {__tostring = error}))",
            "function g() g() end g()",
        ]:
            self.assertEqual(self.cell(code)[0]["status"], "error", code)
        self.assertEqual(self.value("1"), "1")

    def test_outlive_the_misuse_of_globals(self):
        self.cell("type, next, error, print = 1, 2, 3, 4")
        self.assertEqual(self.value("type + next"), "3")
        request = self.start("io.write('go') while true do end")
        self.manager.interrupt_kernel()
        self.assertRegex(self.reply(request)["evalue"], "^interrupted")

    def test_options(self):
        reply, outputs = self.cell(
            "print(1) x = 5 return x", silent=True, user_expressions={"a": "x * 2", "b": "x()"}
        )
        self.assertEqual((reply["execution_count"], outputs), (0, []))
        self.assertEqual(reply["user_expressions"]["a"]["data"], {"text/plain": "10"})
        self.assertEqual(reply["user_expressions"]["b"]["status"], "error")
        self.assertEqual(self.cell("1", store_history=False)[0]["execution_count"], 0)
        self.assertEqual(self.cell("1")[0]["execution_count"], 1)

    def test_a_failure_aborts_the_queue(self):
        for stops, status in ((True, "aborted"), (False, "ok")):
            requests = [
                self.client.execute("sys.sleep(0.3) error('no')", stop_on_error=stops),
                self.client.execute("x = 1"),
                self.client.is_complete("1"),
            ]
            self.assertEqual(
                [self.reply(r)["status"] for r in requests], ["error", status, "complete"]
            )
            self.assertEqual(self.value("x"), "nil" if stops else "1")

    def test_cursors_count_characters(self):
        reply = self.reply(self.client.complete("s = '𝒳é' torch.cums(x)", 19))
        self.assertEqual(
            (reply["matches"], reply["cursor_start"], reply["cursor_end"]), (["cumsum"], 15, 19)
        )
        self.cell("list = { torch.ones(2) }")
        for code, name in [
            ("'𝒳𝒳𝒳𝒳' torch.su|m(x)", "torch.sum("),
            ("torch.cat({ f(1), |", "torch.cat("),
            ("y = list[1]:narrow(1, 2|)", "narrow("),
        ]:
            reply = self.reply(self.client.inspect(code.replace("|", ""), code.index("|")))
            self.assertIn(name, reply["data"]["text/plain"])
        self.assertFalse(self.reply(self.client.inspect("nothing"))["found"])

    def test_input(self):
        request = self.client.execute("io.write('Name? ') return io.read(), io.stdin:read('*n')")
        for line in ("é" * 9000, "12"):
            self.client.get_stdin_msg(timeout=PATIENCE)
            self.client.input(line)
        self.assertEqual(
            list(self.messages(request))[-1]["data"]["text/plain"], "é" * 9000 + "\t12"
        )
        request = self.client.execute("x = io.read()")
        self.client.get_stdin_msg(timeout=PATIENCE)
        self.manager.interrupt_kernel()
        self.assertEqual(self.reply(request)["ename"], "Interrupted")
        self.assertEqual(
            self.cell("io.read()", allow_stdin=False)[1][-1]["data"]["text/plain"], "nil"
        )
        self.assertEqual(self.text("$ cat"), "")

    def test_strange_requests_get_errors(self):
        for kind, content in [
            ("execute_request", {}),
            ("complete_request", {"code": 1}),
            ("history_request", {}),
            ("novel_request", {}),
        ]:
            message = self.client.session.msg(kind, content)
            self.client.shell_channel.send(message)
            self.assertEqual(self.reply(message["msg_id"])["status"], "error")
        self.assertEqual(self.reply(self.client.comm_info())["comms"], {})


class Output(Kernel):
    def test_keeps_the_order_of_all_writers(self):
        _, outputs = self.cell("""
            ffi = require 'ffi'
            ffi.cdef 'int puts(const char *); long write(int, const char *, size_t);'
            for _ = 1, 50 do
               print('a') io.stderr:write('b') ffi.C.puts('c') ffi.C.write(2, 'd', 1)
               os.execute('printf e; printf f >&2; printf g; printf h >&2')
            end""")
        self.assertEqual(
            [(o["name"], o["text"]) for o in outputs],
            list(zip(["stdout", "stderr"] * 4, ["a\n", "b", "c\n", *"defgh"])) * 50,
        )

    def test_can_be_opened_by_name(self):
        self.assertEqual(self.text("$ echo hi >/dev/stderr"), "hi\n")

    def test_comes_while_the_cell_runs(self):
        request = self.client.execute("for i = 1, 1e4 do xlua.progress(i, 1e4) sys.sleep(1) end")
        self.assertRegex(next(self.messages(request))["text"], r"^\r \[.* 1/10000 ")

    def test_floods_arrive_whole(self):
        self.assertEqual(
            self.text("for i = 1, 2e5 do print(i) end"),
            "".join(f"{i + 1}\n" for i in range(200000)),
        )
        self.assertTrue(self.text("io.write(('€'):rep(1e7));") == "€" * 10**7)
        self.assertEqual(
            len(self.cell("for i = 1, 1e4 do io.write(1) io.stderr:write(2) end")[1]), 20000
        )

    def test_a_front_end_that_does_not_read_loses_only_text(self):
        stalled = self.manager.connect_iopub()
        self.addCleanup(stalled.close, 0)
        stalled.rcvhwm = 1
        address = stalled.last_endpoint
        stalled.disconnect(address)
        stalled.connect(address)
        stalled.recv_multipart()
        request = self.client.execute(
            "s = ('x'):rep(1e6) for i = 1, 400 do io.write(s) end return 1"
        )
        *_, result, notice = (o for o in self.messages(request) if o.get("name") != "stdout")
        self.assertIn("were left out", notice["text"])
        self.assertEqual(
            (result["data"], self.reply(request)["status"]), ({"text/plain": "1"}, "ok")
        )

    def test_bytes_that_are_no_text(self):
        self.assertEqual(
            self.text(r"io.write('a\255\0\237\160\128\195') sys.sleep(0.2) io.write('\169\226');"),
            "a\ufffd\0\ufffdé\ufffd",
        )
        self.assertEqual(self.value(r"'\255'"), "\ufffd")


class Pictures(Kernel):
    def test_come_in_their_place(self):
        _, outputs = self.cell(
            "require 'image' print(1) image.display(torch.rand(3, 8, 9)) print(2)\n"
            "image.display { image = torch.eye(2), zoom = 3 }"
        )
        self.assertEqual([o["type"] for o in outputs], ["stream", "display_data"] * 2)
        self.assertEqual(
            base64.b64decode(outputs[1]["data"]["image/png"])[16:24], b"\0\0\0\x09\0\0\0\x08"
        )

    def test_a_figure_has_one_output_in_each_cell(self):
        for _ in range(2):
            _, (first, second) = self.cell(
                "require 'gnuplot' gnuplot.plot(torch.rand(9)) gnuplot.title('a')"
            )
            self.assertEqual(
                (first["type"], second["type"]), ("display_data", "update_display_data")
            )
            self.assertEqual(first["transient"], second["transient"])
        self.assertEqual(self.cell("gnuplot.pngfigure('a.png') gnuplot.plot(torch.rand(9))")[1], [])
        self.assertTrue(os.path.exists("a.png"))

    def test_text_stays_text(self):
        _, outputs = self.cell("""
            display, t = require 'display', '<b>&'
            display.image(torch.rand(2, 4, 4), { title = t, labels = { t, t } })
            display.plot({ { 1, 2 }, { 2, 3 } }, { title = t, labels = { t, t } })
            display.audio(torch.rand(99), { title = t })
            display.text(t)""")
        *marked, plain = [o["data"] for o in outputs]
        for data in marked:
            markup = data.get("text/html") or data["image/svg+xml"]
            self.assertTrue("&lt;b&gt;&amp;" in markup and "<b>" not in markup)
        self.assertEqual((len(marked), plain), (3, {"text/plain": "<b>&"}))
        self.assertEqual(self.value("display.folder()"), "nil")


class Interruption(Kernel):
    def test_stops_loops_and_keeps_the_state(self):
        self.cell("""
            require 'nn' require 'optim'
            net = nn.Sequential():add(nn.Linear(8, 8)):add(nn.Tanh()):float():requireGrad()
            x = torch.ones(4, 8):float()
            sgd = optim.SGD(net, { lr = 0.01 })
            function spin() while true do net(x) end end""")
        for loop in [
            "while true do end",
            "while true do pcall(spin) end",
            "sys.sleep(1000)",
            "while true do print('more') end",
            "while true do os.execute('sleep 1000') end",
            "while true do sgd:zeroGrad() net(x):sum():backward() sgd:step() end",
            "torch.noGrad(spin)",
            "torch.autocast('bfloat16', spin)",
            "nn.Graph(function(y) y = net(y) while true do end end)(x)",
        ]:
            request = self.start("print('go') " + loop)
            time.sleep(0.3)
            self.manager.interrupt_kernel()
            self.assertEqual(self.reply(request)["ename"], "Interrupted", loop)
            self.assertEqual(
                self.value(
                    "sgd:zeroGrad() y = net(x) y:sum():backward()\n"
                    "y:type(), net:get(1).bias.grad:abs():sum() > 0"
                ),
                "torch.FloatTensor\ttrue",
            )

    def test_by_message_and_when_idle(self):
        self.manager.interrupt_kernel()
        request = self.start("print('go') while true do end")
        self.client.control_channel.send(self.client.session.msg("interrupt_request", {}))
        self.assertEqual(
            self.client.get_control_msg(timeout=PATIENCE)["msg_type"], "interrupt_reply"
        )
        self.assertEqual(self.reply(request)["ename"], "Interrupted")

    def test_what_cannot_be_stopped_has_a_heartbeat_and_can_be_restarted(self):
        request = self.start("fast(true) print('go') while true do end")
        time.sleep(0.3)
        self.manager.interrupt_kernel()
        self.assertIn("a restart would end it", next(self.messages(request))["text"])
        self.manager.interrupt_kernel()
        with self.manager.connect_hb() as heart:
            heart.send(b"ping")
            self.assertTrue(heart.poll(PATIENCE * 1000) and heart.recv() == b"ping")
        self.assertTrue(self.manager.is_alive())
        self.manager.restart_kernel()
        self.client.wait_for_ready(PATIENCE)
        self.assertEqual(self.value("1"), "1")


class Life(Kernel):
    def test_a_shutdown_flushes_files_and_leaves_no_process(self):
        process = self.manager.provisioner.process
        both = family(process.pid)
        self.start("log = io.open('log', 'w') log:write('kept') print('go') while true do end")
        self.client.shutdown()
        self.assertEqual(
            self.client.get_control_msg(timeout=PATIENCE)["content"],
            {"status": "ok", "restart": False},
        )
        self.assertEqual(process.wait(PATIENCE), 0)
        self.assertEqual(pathlib.Path("log").read_text(), "kept")
        self.assertEqual([is_running(pid) for pid in both], [False, False])

    def test_a_restart_forgets(self):
        for now in (False, True):
            self.cell("x = 1")
            self.manager.restart_kernel(now=now)
            self.client.wait_for_ready(PATIENCE)
            self.assertEqual(self.value("x"), "nil")

    def test_the_last_words_of_a_cell_that_exits_arrive(self):
        reply, outputs = self.cell("io.write('bye') os.exit(3)")
        self.assertEqual((outputs[0]["text"], reply["status"]), ("bye", "error"))
        self.assertEqual(self.manager.provisioner.process.wait(PATIENCE), 3)

    def test_only_fresh_signed_messages_run(self):
        self.cell("n = 0")

        def frames(key):
            session = Session(key=key)
            return session.serialize(session.msg("execute_request", {"code": "n = n + 1"}))

        good = frames(self.client.session.key)
        shell = self.client.shell_channel.socket
        for message in [
            frames(b""),
            frames(b"another"),
            good[:-1] + [b'{"code": "n = 9"}'],
            good[:3],
            [b""],
            good,
            good,
            [good[0], good[1].upper(), *good[2:]],
        ]:
            shell.send_multipart(message)
        self.assertEqual(self.value("n"), "1")


class Launching(unittest.TestCase):
    def test_transports(self):
        for options in [
            {"transport": "ipc", "ip": f"{FOLDER.name}/k"},
            {"transport_encryption": "required"},
        ]:
            manager = KernelManager(kernel_name="moonflow", **options)
            manager.start_kernel()
            client = manager.client()
            client.start_channels()
            try:
                client.wait_for_ready(PATIENCE)
                self.assertEqual(
                    client.execute("1", reply=True, timeout=PATIENCE)["content"]["status"], "ok"
                )
            finally:
                client.stop_channels()
                manager.shutdown_kernel()

    def test_ends_with_its_parent(self):
        code = (
            "from jupyter_client.manager import start_new_kernel\n"
            "manager, client = start_new_kernel(kernel_name='moonflow')\n"
            "client.execute('fast(true) while true do end')\n"
            "print(manager.provisioner.process.pid, flush=True); input()"
        )
        with subprocess.Popen(
            [sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        ) as parent:
            both = family(int(parent.stdout.readline()))
            parent.kill()
        self.assertTrue(eventually(lambda: not any(map(is_running, both))))

    def test_nbclient_makes_a_valid_notebook(self):
        codes = [
            "require 'gnuplot' gnuplot.plot(torch.rand(9)) gnuplot.title('a')",
            "print(1) return 2",
        ]
        book = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code) for code in codes])
        nbclient.NotebookClient(book, kernel_name="moonflow", timeout=PATIENCE).execute()
        nbformat.validate(book)
        self.assertEqual(
            [[output.output_type for output in cell.outputs] for cell in book.cells],
            [["display_data"], ["stream", "execute_result"]],
        )


if __name__ == "__main__":
    unittest.main()
