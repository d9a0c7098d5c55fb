#pragma once

#include <forward_list>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/error.hpp"

namespace beneath {

// What is left of a path that is being resolved. Every resolver takes its components from here and brings its links
// here, so that all follow the same links as the kernel. Where a component leads is for the resolver to say.
class PendingPath {
 public:
  // How many links the kernel follows in one path.
  static constexpr std::size_t kMaxLinks = 40;

  struct Component {
    std::string_view name;  // "/" starts again at the top, and an empty one stands for a trailing slash.
    std::size_t link;       // The link whose target holds it, counted from 1 as they were followed. 0 for the path.

    bool is_top() const { return name == "/"; }
    bool stays() const { return name.empty() || name == "."; }
  };

  // `path` must outlive this.
  explicit PendingPath(std::string_view path) { splice(path); }
  PendingPath(PendingPath&&) = delete;

  bool empty() const { return components_.empty(); }
  Component take();
  // Whether nothing is left but trailing slashes.
  bool at_last_name() const;
  // Returns whether the path ended in one.
  bool drop_trailing_slash();

  // Puts the target of `link`, an O_PATH descriptor of the link itself, ahead of what is left, and returns it. Fails
  // with ELOOP past the limit, and on a mount with `nosymfollow`.
  Result<std::string_view> follow(int link);
  // The same for a link whose own text is not where it leads, as in /proc. With an empty `target` it is only counted.
  Result<std::string_view> follow(int link, std::string target);

 private:
  void splice(std::string_view text);

  std::vector<Component> components_;       // The next one is last.
  std::forward_list<std::string> targets_;  // Components point into these.
  std::size_t links_ = 0;
};

}  // namespace beneath
