// What a dump needs of the records that are older than its window: each process's names and maps,
// each thread's last wait, each counter's last reading, each GPU's last work, and the latest
// launches, whose work may run inside the window or never end.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <utility>

#include "flight/kept_record.h"
#include "flight/parser.h"

namespace weave::flight {

class Past {
 public:
  // Keeps the record if it still says something, in place of the one that it outdates.
  void add(const ParsedRecord& record);
  // Returns false, and keeps the process, if a child that lives on has its maps.
  bool forget_process(uint32_t pid);

  // Calls visit(record) for each KeptRecord.
  template <class Visit>
  void for_each(Visit visit) const {
    for (const auto& [pid, process] : processes_) {
      for (const auto& [key, map] : process.maps) visit(map);
      for (const auto& [key, record] : process.of_threads) visit(record);
      for (const auto& [key, record] : process.latest) visit(record);
      for (const KeptRecord& launch : process.launches) visit(launch);
    }
  }

  size_t bytes() const { return bytes_; }

 private:
  struct Process {
    uint32_t shares_maps_of = 0;                               // Its parent, until it calls exec.
    std::map<std::pair<uint64_t, uint32_t>, KeptRecord> maps;  // By address and contents.
    std::map<std::pair<uint32_t, uint32_t>, KeptRecord> of_threads;  // By tid and event.
    std::map<std::pair<uint32_t, uint64_t>, KeptRecord> latest;      // By event, and GPU or series.
    std::deque<KeptRecord> launches;
  };

  struct Exit {
    uint32_t pid, tid;
    uint64_t time;
  };

  void keep_if_later(KeptRecord& kept, const ParsedRecord& record);
  void forget_exited_threads(uint64_t now);
  void share_maps(Process& child, uint32_t parent);
  void add_map(Process& process, const ParsedRecord& record);
  void add_name(Process& process, const ParsedRecord& record);
  void add_launch(Process& process, const ParsedRecord& record);
  template <class Map, class IsOutdated>
  void erase_if(Map& records, IsOutdated is_outdated);

  std::map<uint32_t, Process> processes_;
  std::map<uint32_t, size_t> sharer_counts_;  // By pid, how many children have its maps.
  std::deque<Exit> exits_;
  size_t bytes_ = 0;
};

}  // namespace weave::flight
