"""Imports rocprofv3's tables, as it writes them and as spreadsheets save them."""
import csv
import os
from pathlib import Path

import pytest
from harness import by_name, report, run
from imports import count_losses, query, refusal

HEADER = [
    "Kind", "Agent_Id", "Queue_Id", "Thread_Id", "Kernel_Name", "Correlation_Id", "Start_Timestamp",
    "End_Timestamp"]
# It has 16 digits, which is one more than a spreadsheet keeps.
START = 1550151853029637


def write_csv(path, rows, encoding="utf-8", **dialect):
    Path(path).parent.mkdir(exist_ok=True)
    with open(path, "w", encoding=encoding, newline="") as file:
        csv.writer(file, **dialect).writerows(rows)


def kernel_rows(time=str):
    return [
        HEADER, *([
            "KERNEL_DISPATCH", "Agent 4", 1, 77, 'k<a, "é">', n,
            time(START + 1000 * n),
            time(START + 1000 * n + 300)] for n in (1, 2, 3))]


@pytest.mark.parametrize("rows, dialect",
                         [(kernel_rows(), {"quoting": csv.QUOTE_NONNUMERIC}),
                          (kernel_rows(), {"delimiter": ";", "encoding": "utf-8-sig"}),
                          (kernel_rows(), {"delimiter": "\t", "encoding": "utf-16"}),
                          ([row[::-1] for row in kernel_rows()], {}),
                          ([["My run"], [], *kernel_rows("{:,}".format), [""] * 8], {}),
                          (kernel_rows("{:.15E}".format), {})])
def test_a_csv_folder_reads_the_same_however_it_was_saved(rows, dialect):
    write_csv("out/5_kernel_trace.csv", rows, **dialect)
    call_header = ["Domain", "Function", "Process_Id", "Thread_Id", *HEADER[-3:]]
    calls = [[
        "HIP_RUNTIME_API", "hipLaunchKernel", 5, 77, n, START + 1000 * n - 50, START + 1000 * n - 9]
             for n in (1, 2, 3)]
    write_csv("out/5_hip_api_trace.csv", [call_header, *calls])
    (kernel,) = report("out")["kernels"]
    assert (kernel["name"], kernel["total_ns"],
            kernel["launch_latency"]["total_ns"]) == ('k<a, "é">', 900, 150)


SHORT_HEADER = "Agent_Id,Kernel_Name,Start_Timestamp,End_Timestamp"


@pytest.mark.parametrize("line_break", ["\n", "\r\n", "\r"])
def test_csv_cells_may_span_lines_and_be_padded(line_break):
    lines = [SHORT_HEADER, '1,"a\nb",10,11', "", '1,\xa0"c,d" ,="20",1\xa0020']
    Path("trace.csv").write_bytes(line_break.join(lines).encode())
    kernels = report("trace.csv")["kernels"]
    assert {kernel["name"]: kernel["total_ns"] for kernel in kernels} == {"a\nb": 1, "c,d": 1000}


@pytest.mark.parametrize("line_break", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("row, message", [('1,"k,3,4', "a quote is never closed"),
                                          ("1,k,3", "3 values under 4 columns"),
                                          ("1,k,3,4.5", "End_Timestamp is '4.5'")])
@pytest.mark.parametrize("after", [[], ['1,"k",5,6', ""]], ids=["last", "inside"])
def test_a_bad_row_costs_only_itself_and_its_line_is_named(line_break, row, message, after):
    lines = [SHORT_HEADER, "1,k,1,2", "", row, *after]
    Path("trace.csv").write_bytes(line_break.join(lines).encode())
    result = report("trace.csv")
    assert result["devices"][0]["dispatches"] == (2 if after else 1)
    assert by_name(result["losses"], "stream")["kernels"] == {
        "stream": "kernels", "cause": "a row that cannot be read, at line 4 of trace.csv",
        "count": 1}
    assert after or f"line 4: {message}" in " ".join(result["warnings"])


def test_a_table_of_only_bad_rows_is_refused():
    Path("trace.csv").write_text(f"{SHORT_HEADER}\n1,k,now,later\n")
    assert "line 2: Start_Timestamp is 'now'" in refusal("trace.csv")


@pytest.mark.parametrize("time", ["{:.5E}".format, lambda ns: ns // 10 * 10])
def test_rounded_timestamps_are_refused(time):
    write_csv("trace.csv", kernel_rows(time))
    assert "rounded" in run("perf-weave", "report", "-i", "trace.csv", status=1).stderr


def test_a_name_whose_quotes_were_not_escaped_keeps_its_row():
    Path("trace.csv").write_text('"Agent_Id","Kernel_Name","Start_Timestamp","End_Timestamp"\n'
                                 '"Agent 1","divide<"a", 1>",10,11\n"Agent 1","k",20,22\n')
    assert list(by_name(report("trace.csv")["kernels"])) == ["k", 'divide<"a", 1>']


def test_a_small_table_of_copies_adds_no_gpu_and_no_impossible_time():
    write_csv("out/5_kernel_trace.csv", kernel_rows())
    write_csv("out/5_memory_copy_trace.csv",
              [["Direction", "Source_Agent_Id", "Destination_Agent_Id", *HEADER[-3:]],
               ["MEMORY_COPY_HOST_TO_DEVICE", "Agent 0", "Agent 4", 9, 12, 99],
               ["MEMORY_COPY_HOST_TO_HOST", "Agent 0", "Agent 0", 10, START, START + 5]])
    assert [device["span_ns"] for device in report("out")["devices"]] == [2300]


@pytest.mark.parametrize("value, total",
                         [("16,384.00", 16_385), ("16 384.0", 16_385), ("nan", 1), ("n/a", 1)])
def test_a_bad_counter_value_does_not_cost_its_kernel(value, total):
    header, first, second, _ = kernel_rows()
    write_csv("counters.csv", [[*header, "Counter_Name", "Counter_Value"],
                               [*first, "SQ_WAVES", value], [*second, "SQ_WAVES", 1]])
    result = report("counters.csv")
    assert (result["devices"][0]["dispatches"], result["counters"][0]["total"]) == (2, total)


def test_a_plain_file_needs_no_scratch_space():
    write_csv("trace.csv", kernel_rows())
    done = run("perf-weave", "report", "-i", "trace.csv", env={**os.environ, "TMPDIR": "/nowhere"})
    assert "900 ns" in done.stdout


def test_an_untimed_row_is_set_aside():
    write_csv("trace.csv",
              [*kernel_rows(), ["KERNEL_DISPATCH", "Agent 4", 1, 77, "k", 4, 0, START]])
    result = report("trace.csv")
    assert result["devices"][0]["span_ns"] == 2300
    assert "an impossible time, at line 5" in by_name(result["losses"],
                                                      "stream")["kernels"]["cause"]


def test_a_percentage_is_averaged_over_dispatches_and_a_count_is_summed():
    header, *kernels = kernel_rows()
    write_csv("counters.csv", [[*header, "Dispatch_Id", "Counter_Name", "Counter_Value"]] +
              [[*row, row[5], name, value] for row in kernels
               for name, value in (("OccupancyPercent", 80), ("SQ_WAVES", row[5]))])
    counters = by_name(report("counters.csv")["counters"])
    assert (counters["OccupancyPercent"]["mean"], counters["OccupancyPercent"]["total"]) == (80,
                                                                                             None)
    assert counters["SQ_WAVES"]["total"] == 6
    assert query(
        "counters.csv", "SELECT correlation_id, value FROM kernels JOIN counters USING (start_ns) "
        "WHERE counters.name = 'SQ_WAVES' ORDER BY 1") == [(1, 1), (2, 2), (3, 3)]


def test_converted_tables_tell_processes_apart_by_guid():
    times = ["Correlation_Id", "Start_Timestamp", "End_Timestamp"]
    write_csv("out/out_regions_trace.csv",
              [["Guid", "Domain", "Function", "Process_Id", "Thread_Id", *times],
               ["a", "HIP_RUNTIME_API", "hipMemcpy", 5, 6, 1, 10, 20],
               ["b", "HIP_RUNTIME_API", "hipMemcpy", 7, 8, 1, 11, 21],
               ["b", "MARKER_CORE_RANGE_API", "roctxThreadRangeA", 7, 8, 2, 1, 99]])
    write_csv("out/out_memory_copy_trace.csv",
              [["Guid", "Direction", "Source_Agent_Id", "Destination_Agent_Id", *times],
               ["a", "MEMORY_COPY_HOST_TO_DEVICE", "Agent 0", "Agent 2", 1, 30, 40],
               ["b", "MEMORY_COPY_HOST_TO_DEVICE", "Agent 0", "Agent 3", 1, 31, 41]])
    assert query("out", "SELECT pid, launch_tid FROM copies") == [(5, 6), (7, 8)]
    assert "roctx's functions" in report("out")["warnings"][0]


def test_converted_kernels_of_two_threads_are_of_one_process():
    header, *kernels = kernel_rows()
    write_csv("out_kernel_trace.csv", [["Guid", *header]] +
              [["a", *row[:3], 77 + n, *row[4:]] for n, row in enumerate(kernels)])
    assert query("out_kernel_trace.csv", "SELECT DISTINCT pid FROM kernels") == [(77,)]


@pytest.mark.parametrize("agent", ["GPU 1", "Agent 2", "Agent 7"],
                         ids=["by type", "logical", "absolute"])
def test_agents_are_named_however_they_were_numbered(agent):
    write_csv("out/5_kernel_trace.csv", [SHORT_HEADER.split(","), [agent, "k", 1, 2]])
    write_csv(
        "out/5_agent_info.csv",
        [["Node_Id", "Logical_Node_Id", "Agent_Type", "Location_Id", "Domain", "Product_Name"],
         [0, 0, "CPU", 0, 0, "EPYC"], [6, 1, "GPU", 0x0500, 0, "First"],
         [7, 2, "GPU", 0xc108, 1, "Second"]])
    assert query("out", "SELECT name, identity FROM devices") == [("Second", "0001:c1:01.0")]
    assert count_losses(report("out")) == 1
