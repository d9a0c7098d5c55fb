#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace beneath {

struct Link {
  std::string path;
  std::string target;
};

struct Route {
  std::string end;  // With no links in it. It need not exist.
  std::vector<Link> links;
  bool exists = true;
  std::string unreadable;  // The first step that could not be looked at, if any: it may be a link.
};

// Where an absolute path leads now, and every link on the way. What is missing is taken by its text.
Route trace_links(std::string_view absolute);

}  // namespace beneath
