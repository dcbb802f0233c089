"""Writes one small scene in the formats of Nsight Systems, rocprofv3, rpd and XLA.

A launch at 10 us starts gemm, which runs from 20 to 120. The thread then loads a batch, and a
launch from 410 to 415 starts relu, which runs from 420 to 470.
"""
import json
import sqlite3
import struct
from pathlib import Path

PID, TID = 100, 101
SECRET = "hunter2-in-the-environment"
# Each is a name, a correlation id, the start of the call, and the kernel's start and end, in ns.
LAUNCHES = [("gemm", 1, 10_000, 20_000, 120_000), ("relu", 2, 410_000, 420_000, 470_000)]
CALL_NS = 5000


def write_database(path, tables, sql=""):
    """Takes a list of rows for each table. A row is a dict, and the first names the columns."""
    Path(path).unlink(missing_ok=True)
    database = sqlite3.connect(path)
    database.execute("PRAGMA page_size = 512")
    for name, rows in tables.items():
        columns = list(rows[0])
        database.execute(f'CREATE TABLE "{name}" ({", ".join(map(json.dumps, columns))})')
        database.executemany(f'INSERT INTO "{name}" VALUES ({", ".join("?" * len(columns))})',
                             [[row.get(column) for column in columns] for row in rows])
    database.commit()
    database.executescript(sql)
    database.close()
    return path


class Strings(dict):
    def __missing__(self, text):
        return self.setdefault(text, len(self) + 1)


class Nsight:
    """The tables of `nsys export --type sqlite`, with only the scene in them at first."""

    def __init__(self, pid=PID, host="node1", session_start=1_700_000_000_000_000_000):
        self.strings, self.tables = Strings(), {}
        self.process = 1 << 48 | pid << 24
        self.thread = self.process | TID
        self.add("TARGET_INFO_SYSTEM_ENV", name="Hostname", value=host)
        self.add("TARGET_INFO_SYSTEM_ENV", name="DeviceEnvironment", value=f"TOKEN={SECRET}")
        self.add("TARGET_INFO_SESSION_START_TIME", utcEpochNs=session_start)
        self.add("TARGET_INFO_GPU", id=0, name="Test GPU", busLocation="0000:41:00.0")
        for launch in LAUNCHES:
            self.launch(*launch)

    def add(self, table, **row):
        self.tables.setdefault(table, []).append(row)

    def work(self, table, correlation, start, end, device=0, stream=7, **more):
        self.add(f"CUPTI_ACTIVITY_KIND_{table}", start=start, end=end, deviceId=device,
                 streamId=stream, correlationId=correlation, globalPid=self.process, **more)

    def call(self, name, correlation, start):
        self.add("CUPTI_ACTIVITY_KIND_RUNTIME", start=start, end=start + CALL_NS,
                 globalTid=self.thread, correlationId=correlation, nameId=self.strings[name])

    def launch(self, name, correlation, call, start, end, node=None, **place):
        self.call("cudaLaunchKernel_v7000", correlation, call)
        self.work("KERNEL", correlation, start, end, demangledName=self.strings[name],
                  graphNodeId=node, **place)

    def callchain(self, table, number, functions):
        for depth, function in enumerate(functions):
            self.add(table, id=number, stackDepth=depth, symbol=self.strings[function],
                     module=self.strings["/home/user/train"])

    def switch(self, time, is_in, state=0):
        self.add("SCHED_EVENTS", start=time, isSchedIn=is_in, globalTid=self.thread,
                 threadState=state)

    def sleep(self, start, end, call, callers):
        self.switch(start, 0)
        self.switch(end, 1)
        self.add("OSRT_API", start=start - 100, end=end + 100, globalTid=self.thread,
                 nameId=self.strings[call], callchainId=start)
        self.callchain("OSRT_CALLCHAINS", start, callers)

    def range(self, start, end, text, kind=59, payload=None):
        self.add("NVTX_EVENTS", start=start, end=end, eventType=kind, text=None,
                 textId=self.strings[text], globalTid=self.thread, binaryData=payload)

    def collective(self, start, end, size):
        self.add("NVTX_PAYLOAD_SCHEMA_ENTRIES", schemaId=77, name="Message size [bytes]", offset=8)
        self.range(start, end, "ncclAllReduce", payload=struct.pack("<6Q", 1, 77, 16, 48, 9, size))

    def write(self, path, sql=""):
        strings = [{"id": number, "value": text} for text, number in self.strings.items()]
        return write_database(path, {"StringIds": strings, **self.tables}, sql)


class Rocpd:
    """One run in rocpd's schema 3, as rocprofiler-sdk's SQL files define it."""

    def __init__(self, guid="0a-1b", pid=PID, gpu=0, version="3"):
        self.guid, self.strings, self.tables = guid, Strings(), {}
        self.add("metadata", tag="schema_version", value=version)
        self.add("info_node", hostname="node1")
        self.add("info_process", pid=pid, environment=json.dumps({"TOKEN": SECRET}))
        self.add("info_thread", tid=pid + 1, name="trainer")
        self.add("info_agent", type="CPU", type_index=0, name="EPYC", product_name="", extdata="{}")
        self.add("info_agent", type="GPU", type_index=gpu, name="gfx942", product_name="Test GPU",
                 extdata=json.dumps({"domain": 0, "location_id": 0x4100 + (gpu << 8)}))
        for name, correlation, call, start, end in LAUNCHES:
            self.region("HIP_RUNTIME_API_EXT", "hipLaunchKernel", call, call + CALL_NS, correlation)
            self.dispatch(self.add("info_kernel_symbol", display_name=name, kernel_name="k.kd"),
                          correlation, start, end)

    def add(self, table, **row):
        rows = self.tables.setdefault(table, [])
        rows.append({"id": len(rows) + 1, "guid": self.guid, **row})
        return len(rows)

    def event(self, category, stack_id=0, parent=0, **extra):
        return self.add("event", category_id=self.strings[category], stack_id=stack_id,
                        parent_stack_id=parent, correlation_id=0, extdata=json.dumps(extra))

    def region(self, category, name, start, end, stack_id=0, parent=0, **extra):
        self.add("region", pid=1, tid=1, start=start, end=end, name_id=self.strings[name],
                 event_id=self.event(category, stack_id, parent, **extra))

    def mark(self, time, text):
        track = self.add("track", pid=1, tid=1, name_id=self.strings["roctxMarkA"])
        self.add("sample", track_id=track, timestamp=time,
                 event_id=self.event("MARKER_CORE_API", message=text))

    def dispatch(self, kernel, stack_id, start, end, graph=0):
        event = self.event("KERNEL_DISPATCH", stack_id, stack_id)
        self.add("kernel_dispatch", pid=1, tid=1, agent_id=2, kernel_id=kernel, queue_id=1,
                 start=start, end=end, event_id=event, graph_exec_id=graph)

    def copy(self, start, end, size):
        self.add("memory_copy", pid=1, start=start, end=end, src_agent_id=1, dst_agent_id=2,
                 name_id=self.strings["MEMORY_COPY_HOST_TO_DEVICE"], size=size,
                 event_id=self.event("MEMORY_COPY"))

    def count(self, name, values):
        """Gives every dispatch these values, which are those of the counter's instances."""
        counter = self.add("info_pmc", name=name)
        for dispatch in self.tables["kernel_dispatch"]:
            for value in values:
                self.add("pmc_event", event_id=dispatch["event_id"], pmc_id=counter, value=value)

    def named_tables(self):
        strings = [{"id": number, "guid": self.guid, "string": text}
                   for text, number in self.strings.items()]
        return {f"rocpd_{name}_{self.guid.replace('-', '_')}": rows
                for name, rows in {"string": strings, **self.tables}.items()}

    def write(self, path):
        return write_database(path, self.named_tables())


def write_rpd(path):
    strings = Strings()
    calls = [{"id": number, "pid": PID, "tid": TID, "start": call, "end": call + CALL_NS,
              "apiName_id": strings["hipLaunchKernel"], "args_id": strings[""]}
             for _, number, call, _, _ in LAUNCHES]
    calls.append({**calls[0], "id": 3, "start": 120_000, "end": 400_000,
                  "apiName_id": strings["UserMarker"], "args_id": strings["load_batch"]})
    work = [{"id": number, "gpuId": 0, "queueId": 0, "start": start, "end": end,
             "description_id": strings[name], "opType_id": strings["KernelExecution"]}
            for name, number, _, start, end in LAUNCHES]
    return write_database(path, {
        "rocpd_api": calls, "rocpd_op": work,
        "rocpd_api_ops": [{"api_id": number, "op_id": number} for number in (1, 2)],
        "rocpd_string": [{"id": number, "string": text} for text, number in strings.items()]})


def write_rocprof_json(path, counters=(), **json_options):
    dispatches = [{
        "size": 184,
        "correlation_id": {
            "internal": number},
        "thread_id": TID,
        "start_timestamp": start,
        "end_timestamp": end,
        "dispatch_info": {
            "agent_id": {
                "handle": 9},
            "queue_id": {
                "handle": 1},
            "kernel_id": number}} for _, number, _, start, end in LAUNCHES]
    calls = [{
        "size": 56, "kind": 0, "operation": 0, "correlation_id": {"internal": number},
        "thread_id": TID, "start_timestamp": call, "end_timestamp": call + CALL_NS}
             for _, number, call, _, _ in LAUNCHES]
    values = [{"counter_id": {"handle": number}, "value": value}
              for number, (_, instances) in enumerate(counters) for value in instances]
    process = {
        "metadata": {
            "pid": PID,
            "node": {
                "hostname": "node1"},
            "environment": [SECRET]},
        "agents": [{
            "type": 2,
            "id": {
                "handle": 9},
            "gpu_index": 0,
            "product_name": "Test GPU"}],
        "counters": [{
            "id": {
                "handle": n},
            "name": name} for n, (name, _) in enumerate(counters)],
        "strings": {
            "buffer_records": [{
                "operations": ["hipLaunchKernel"]}]},
        "kernel_symbols": [{
            "kernel_id": n,
            "kernel_name": name} for name, n, *_ in LAUNCHES],
        "callback_records": {
            "counter_collection": [{
                "dispatch_data": one,
                "records": values} for one in dispatches]},
        "buffer_records": {
            "kernel_dispatch": dispatches,
            "hip_api": calls}}
    Path(path).write_text(json.dumps({"rocprofiler-sdk-tool": [process]}, **json_options))
    return path


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def message(*fields):
    """Encodes a protobuf from pairs of a field's number and its value."""
    encoded = b""
    for tag, value in fields:
        if isinstance(value, int):
            encoded += varint(tag << 3) + varint(value)
        else:
            value = value.encode() if isinstance(value, str) else value
            encoded += varint(tag << 3 | 2) + varint(len(value)) + value
    return encoded


# The profiler's own start takes a second. Each event is a name, a start, an end and a correlation.
XLA_ORIGIN = 10**9
XLA_PLANES = {
    "/device:GPU:0": {
        "Stream #13(Compute)": [(name, start, end, n) for name, n, _, start, end in LAUNCHES],
        "XLA Modules": [("jit_step", 20_000, 470_000, 0)]},
    "/host:CPU": {
        "python": [("$profiler.py:91 start_trace", -XLA_ORIGIN, 0, 0),
                   ("$data.py:4 load_batch", 120_000, 400_000, 0),
                   *((name, call, call + CALL_NS, n) for name, n, call, _, _ in LAUNCHES)]}}


def write_xplane(path):
    def event(names, name, start, end, correlation):
        stats = [(4, message((1, 1), (3, correlation)))] if correlation else []
        return message((1, names[name]), (2, (XLA_ORIGIN + start) * 1000),
                       (3, (end - start) * 1000), *stats)

    def metadata(names):
        return [message((1, number), (2, message((1, number), (2, name))))
                for name, number in names.items()]

    def plane(name, lines):
        names = Strings()
        encoded = [message((1, number), (2, line), *((4, event(names, *one)) for one in events))
                   for number, (line, events) in enumerate(lines.items(), TID)]
        return message((2, name), *((3, line) for line in encoded),
                       *((4, entry) for entry in metadata(names)),
                       (5, *metadata({"correlation_id": 1})))

    Path(path).write_bytes(message(*((1, plane(*one)) for one in XLA_PLANES.items()), (4, "node1")))
    return path


def write_xla_json(path):
    """The names of processes and threads come last, which no reader may mind."""
    events, names = [], []
    for pid, (plane, lines) in enumerate(XLA_PLANES.items(), 1):
        names.append({"ph": "M", "name": "process_name", "pid": pid, "args": {"name": plane}})
        for tid, (line, slices) in enumerate(lines.items(), TID):
            names.append(
                {"ph": "M", "name": "thread_name", "pid": pid, "tid": tid, "args": {"name": line}})
            events += [{
                "ph": "X", "pid": pid, "tid": tid, "name": name, "ts": (XLA_ORIGIN + start) / 1000,
                "dur": (end - start) / 1000, "args": {"correlation_id": str(n)} if n else {}}
                       for name, start, end, n in slices]
    Path(path).write_text(json.dumps({"traceEvents": [*events, *names, {}]}))
    return path
