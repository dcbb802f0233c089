"""Writes seeds for each importer into a folder of its own, under the current one."""
import gzip
import os
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))
import kineto  # noqa: E402
import traces  # noqa: E402


def seed(parser, name="seed"):
    os.makedirs(f"import-{parser}", exist_ok=True)
    return f"import-{parser}/{name}"


nsight = traces.Nsight()
nsight.switch(0, 1)
nsight.sleep(130_000, 390_000, "write", ["std::__basic_file<char>::xsputn", "load", "main"])
nsight.collective(5000, 16_000, 4096)
nsight.work("MEMCPY", 3, 500_000, 510_000, bytes=64, copyKind=1, srcKind=0)
nsight.work("SYNCHRONIZATION", 2, 0, 1, syncType=2, eventId=1)
nsight.work("CUDA_EVENT", 1, 0, 1, eventId=1)
nsight.add("COMPOSITE_EVENTS", id=1, start=400_000, globalTid=nsight.thread)
nsight.callchain("SAMPLING_CALLCHAINS", 1, ["decode", "main"])
nsight.write(seed("nsight"))

rocpd = traces.Rocpd()
rocpd.region("MARKER_CORE_RANGE_API", "roctxThreadRangeA", 1, 400_000, message="step")
rocpd.region("HSA_CORE_API", "hsa_signal_store", 11_000, 12_000, 9, 1)
rocpd.mark(9000, "begin")
rocpd.copy(500_000, 510_000, 64)
rocpd.count("SQ_WAVES", [1, 2])
rocpd.write(seed("rocpd"))

traces.write_rpd(seed("rpd"))
traces.write_xplane(seed("xplane"))
traces.write_rocprof_json(seed("rocprof-json"), [("SQ_WAVES", [1, 2]), ("VALUBusy", [50])])
traces.write_xla_json(seed("chrome", "xla"))
scene = Path(kineto.write(seed("chrome"), kineto.scene())).read_bytes()
Path(seed("chrome", "zipped")).write_bytes(gzip.compress(scene))
