import os
import signal

# Tests run in parallel, and PyTorch's idle threads would spin on the other tests' cores.
os.environ.setdefault("OMP_NUM_THREADS", "1")

# A shell starts a background job with Ctrl-C ignored, and the commands under test would inherit it.
signal.signal(signal.SIGINT, signal.default_int_handler)
