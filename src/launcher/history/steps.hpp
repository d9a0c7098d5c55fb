#pragma once

#include <functional>
#include <map>

#include "beneath/history.hpp"
#include "common/journal/store.hpp"

namespace beneath::history {

struct Step {
  StepInfo info;
  journal::Header header;
  std::int64_t last_written = 0;
};

// Reads one workspace's journal.
class Steps {
 public:
  // A workspace with no journal has no steps.
  static Result<Steps> open(const std::string& root);

  const std::string& root() const { return root_; }
  int store() const { return store_.get(); }

  // Newest first, until `visit` returns false.
  Result<> each(const std::function<bool(const Step&)>& visit) const;
  Result<Step> load(journal::StepId id) const;
  // In order, without the changes that failed.
  Result<> read(const Step& step, const std::function<void(journal::Record)>& visit) const;
  // Has each sandbox end its step, and waits for that.
  Result<> end_running() const;

  // The path from the store of the content that a record of `step` describes, or nothing. One that an undo has moved
  // back into the workspace is found in the step that saved it again.
  std::string find_content(journal::StepId step, const journal::State& state) const;
  // The same for what was at `path`, with that stamp, when a step after `step` came to it.
  std::string find_later(journal::StepId step, const std::string& path, const journal::Stamp& stamp) const;
  Fd open_content(const std::string& source) const;

 private:
  struct Saved {
    journal::StepId step;
    journal::Stamp stamp;
    std::string source;
  };
  void mend(journal::StepId id, int log) const;
  void index_after(journal::StepId step) const;
  std::string first_fit(const std::vector<Saved>& found, journal::StepId step, const journal::Stamp& stamp) const;

  std::string root_;
  Fd store_;
  mutable std::optional<journal::StepId> indexed_after_;
  mutable std::map<std::uint64_t, std::vector<Saved>> by_inode_;
  mutable std::map<std::string, std::vector<Saved>> by_path_;
};

// The root whose steps a person in the current directory means. A step may have removed the `.git` that marked it.
Result<std::string> root_of_steps(const std::optional<std::string>& given);

}  // namespace beneath::history
