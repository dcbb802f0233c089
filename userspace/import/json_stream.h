// Walks a JSON file of any size, and keeps only one small value in memory at a time. Damage costs
// only the value that it is in, and is reported to the importer. A cut ends the walk.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "import/byte_source.h"
#include "import/json.h"
#include "import/json_repair.h"

namespace weave::importers {

class Importer;

class JsonStream {
 public:
  // It is given a member's key. It may read the value with one of the functions below, and
  // otherwise the value is skipped.
  using MemberVisitor = std::function<void(const std::string& key)>;
  // The view lasts until it returns.
  using ItemVisitor = std::function<void(JsonView item)>;

  // `main_key` is that of the outermost object's most important member. However unbalanced the
  // brackets before it are, it is taken to be a member of that object.
  JsonStream(std::shared_ptr<ByteSource> bytes, Importer& importer, std::string_view main_key);

  bool is_at_array() { return peek() == '['; }

  // Each of these reads the next value, and throws Error only if the file cannot be read.

  // Reads the members of the outermost object, and anything that follows it.
  void for_each_root_member(const MemberVisitor& visit);
  void for_each_member(const MemberVisitor& visit);
  // Reads an array of small objects. With `event_keys`, they are events of Chrome's trace format,
  // and those that do not parse are repaired if they can be.
  void for_each_item(const ItemVisitor& visit, JsonKeys event_keys = {});
  // Does the same from the middle of an item, which is lost.
  void for_each_further_item(const ItemVisitor& visit, JsonKeys event_keys);
  // Reads an array of large objects. `visit` must read each with for_each_member().
  void for_each_large_item(const std::function<void()>& visit);
  // The view lasts until the stream is next used.
  JsonView read_value();

  // Warns if the file was cut off, or if events were repaired.
  void finish();

 private:
  static constexpr int kEnd = -1;

  uint64_t offset() const { return bytes_read_ - window_.size(); }
  bool require(size_t size);
  int peek();
  bool take(char wanted);
  bool is_at_main_key();

  JsonTree::Result parse(std::string_view& rest);
  void read_members(const MemberVisitor& visit);
  void read_damaged_item(const ItemVisitor& visit, JsonKeys event_keys);
  void skip_value();
  void skip_to_key();

  std::shared_ptr<ByteSource> bytes_;
  Importer& importer_;
  std::string_view main_key_;
  std::vector<char> buffer_;
  std::string_view window_;  // The part of the buffer that is not yet consumed. A zero follows it.
  uint64_t bytes_read_ = 0;
  bool has_read_all_ = false;
  JsonTree tree_;
  int depth_ = 0;  // Of the objects that are being walked.
  bool is_cut_off_ = false;
  uint64_t repairs_ = 0, first_repair_offset_ = 0;
};

}  // namespace weave::importers
