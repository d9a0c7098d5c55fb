#pragma once

#include <string>
#include <vector>

#include "common/protect/protection.hpp"

namespace beneath {

// To git, a directory of any name is a repository if it has the shape of one: it runs the hooks and the config there
// when it is started in it, or pushes to it. This gives the paths of those, from `directory`, or none if git would not
// take it for a repository. `travelling` are the files that a config outside it has git run there. In a directory that
// is `named` as a git directory, all but those have been judged as they were made.
std::vector<std::string> active_parts_of(int directory, const std::vector<NamedFile>& travelling, bool named);

}  // namespace beneath
