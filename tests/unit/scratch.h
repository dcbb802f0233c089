// A temporary folder, in which a test lays out made-up files.
#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>

namespace weave {

// The destructor removes the folder and everything in it.
class Scratch {
 public:
  Scratch() : path_(std::filesystem::temp_directory_path() / "weave-test.XXXXXX") {
    if (mkdtemp(path_.data()) == nullptr) abort();
  }
  ~Scratch() { std::filesystem::remove_all(path_); }

  const std::string& path() const { return path_; }

  // Makes any folders that `name` needs, and returns the file's full path.
  std::string write(const std::string& name, std::string_view content) const {
    const std::filesystem::path file = path_ + "/" + name;
    std::filesystem::create_directories(file.parent_path());
    std::ofstream(file) << content;
    return file;
  }

 private:
  std::string path_;
};

}  // namespace weave
