"""Writes PyTorch traces of jobs that are too large to draw whole. Times are in microseconds."""
import json
import random
from pathlib import Path

import kineto

KERNELS_IN_STEP = 1000


def write_kernels(path, count):
    """Each kernel has an operator and a call. All times are noisy, so that they compress badly.

    Step 7 stalls in `checkpoint`. Returns the kernels, each as (name, start, length) in ns from the
    start of the trace.
    """
    noise, kernels, now, busy_until = random.Random(1), [], 0, 0
    with open(path, "w") as file:
        def add(category, name, start, length, lane='"pid":10,"tid":10', more=""):
            file.write(f'{{"ph":"X","cat":"{category}","name":"{name}",{lane},"ts":'
                       f'{1000 + start / 1000:.3f},"dur":{length / 1000:.3f},"args":{{{more}}}}},')

        file.write('{"traceEvents":[')
        for step in range(count // KERNELS_IN_STEP):
            step_start = now
            if step == 7:
                add("python_function", "train.py(40): checkpoint", now, 50_000_000)
                now += 50_000_000
            for number in range(step * KERNELS_IN_STEP + 1, (step + 1) * KERNELS_IN_STEP + 1):
                kind = noise.randrange(300)
                call, call_ns = now + noise.randrange(2000, 9000), noise.randrange(2000, 6000)
                start = max(call + call_ns + noise.randrange(1000, 5000), busy_until)
                kernels.append((f"kernel_{kind}", start, noise.randrange(1000, 12_000)))
                busy_until = start + kernels[-1][2]
                add("cpu_op", f"aten::op_{kind}", now, call + call_ns + 500 - now)
                add("cuda_runtime", "cudaLaunchKernel", call, call_ns,
                    more=f'"correlation":{number}')
                add("kernel", *kernels[-1], '"pid":0,"tid":7',
                    f'"device":0,"stream":7,"correlation":{number}')
                now = call + call_ns + noise.randrange(1000, 4000)
            add("user_annotation", f"ProfilerStep#{step}", step_start, now - step_start)
        file.write(json.dumps(kineto.span("user_annotation", "end", 1000 + now / 1000, 1)) + "]}")
    return kernels


def write_ranks(folder, ranks, steps=20):
    """Rank 7 has short kernels, and rank 9 has long ones. Rank 11 is late for each collective."""
    Path(folder).mkdir()
    for rank in range(ranks):
        events = []
        for step in range(steps):
            work = {7: 100, 9: 390, 11: 730}.get(rank, 200 + rank % 16 * 10)
            wait = 10 if rank == 11 else 500
            events.append(kineto.span("user_annotation", f"ProfilerStep#{step}", 1000 * step, 1000))
            events += kineto.launched("gemm", 2 * step + 1, 1000 * step, 1000 * step + 5, work)
            events += kineto.launched("ncclDevKernel_AllReduce", 2 * step + 2, 1000 * step + 3,
                                      1000 * step + 900 - wait, wait)
        kineto.write(f"{folder}/rank{rank}.json", events, distributedInfo={"rank": rank},
                     host_name=f"node{rank}")
    return folder
